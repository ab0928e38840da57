"""A seeded model of a shop, and of the unreliable delivery of its exports. It knows nothing of Sluice's rules."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal

HEADERS = {
    "customers": "id,email,updated",
    "products": "sku,name,price",
    "orders": "id,customer,status,revision,total",
    "items": "order_id,sku,status,revision,units,amount",
    "payouts": "day,kind,amount",
}
NEXT_STATUSES = {"pending": ["paid", "paid", "cancelled"], "paid": ["shipped", "shipped", "disputed", "refunded"],
                 "disputed": ["refunded"], "shipped": ["refunded"]}


def get_day(night):
    return str(date(2024, 1, 1) + timedelta(night))


@dataclass
class Order:
    customer: int
    items: dict = field(default_factory=dict)  # sku -> (units, amount)
    status: str = "pending"
    revision: int = 0
    modified_night: int = 0

    @property
    def total(self):
        return sum(amount for _, amount in self.items.values())


class Shop:
    def __init__(self, rng):
        self.rng, self.night, self.serial = rng, 0, 0
        self.customers = {}  # id -> (email, night of the last change)
        self.released_emails = []
        self.products, self.dropped_products = {}, {}  # sku -> (name, price)
        self.orders, self.payouts = {}, []  # a payout is (night, kind, amount)
        for _ in range(25):
            self.add_product()
            self.set_email(self.get_next_id())

    def get_next_id(self):
        self.serial += 1
        return self.serial

    def generate_price(self):
        return Decimal(self.rng.randrange(100, 30000)).scaleb(-2)

    def add_product(self):
        number = self.get_next_id()
        self.products[f"P{number}"] = f"Product {number}", self.generate_price()

    def set_email(self, customer):
        """Gives `customer` a new address, or one that another customer has released."""
        is_reused = self.released_emails and self.rng.random() < 0.5
        email = self.released_emails.pop() if is_reused else f"user{self.get_next_id()}@example.com"
        if customer in self.customers:
            self.released_emails.append(self.customers[customer][0])
        self.customers[customer] = email, self.night

    def add_item(self, order):
        sku, units = self.rng.choice(list(self.products)), self.rng.randint(1, 12)
        order.items[sku] = units, units * self.products[sku][1]

    def edit_order(self, order):
        if order.status == "pending" and self.rng.random() < 0.6:
            if len(order.items) > 1:
                del order.items[self.rng.choice(list(order.items))]
            if self.rng.random() < 0.5:
                self.add_item(order)
        else:
            order.status = self.rng.choice(NEXT_STATUSES[order.status])
            if order.status == "paid":  # the fees of one day are identical rows
                self.payouts += [(self.night, "sale", order.total), (self.night, "fee", Decimal("-0.30"))]
            elif order.status == "refunded":
                self.payouts.append((self.night, "refund", -order.total))
        order.revision, order.modified_night = order.revision + 1, self.night

    def simulate_day(self, exported_products):
        """Advances one day. Only a product that is as in `exported_products` is dropped, so its last version is known."""
        rng = self.rng
        self.night += 1
        for customer in rng.sample(list(self.customers), rng.randint(1, 4)) + [self.get_next_id()]:
            self.set_email(customer)
        for sku in rng.sample(list(self.products), 3):
            if rng.random() < 0.4 and exported_products.get(sku) == self.products[sku]:
                self.dropped_products[sku] = self.products.pop(sku)
            else:
                self.products[sku] = self.products[sku][0], self.generate_price()
        while len(self.products) < 20 or rng.random() < 0.5:
            self.add_product()
        for order in list(self.orders.values())[-20:]:
            if order.status in NEXT_STATUSES and rng.random() < 0.4:
                self.edit_order(order)
        for _ in range(rng.randint(1, 4)):
            order = self.orders[self.get_next_id()] = Order(rng.choice(list(self.customers)[-8:]), modified_night=self.night)
            for _ in range(rng.randint(1, 4)):
                self.add_item(order)
        self.payouts.append((self.night, "subscription", Decimal("-1.50")))

    def get_state(self, source):
        """Returns the rows that the table of `source` must have, as {key: other cells}."""
        orders = {key: order for key, order in self.orders.items() if order.status != "cancelled"}
        match source:
            case "customers":
                return {key: (email,) for key, (email, _) in self.customers.items()}
            case "products":
                return dict(self.products)
            case "orders":
                return {key: (order.customer, order.status, order.total) for key, order in orders.items()}
            case "items":
                return {(key, sku): item for key, order in orders.items() for sku, item in order.items.items()}
        return index_keyless_rows((get_day(night), kind, amount) for night, kind, amount in self.payouts)

    def export_rows(self, source, first_night):
        """Returns the rows of `source` that changed on `first_night` or later; for products, all."""
        orders = {key: order for key, order in self.orders.items() if order.modified_night >= first_night}
        match source:
            case "customers":
                return [(key, email, f"{get_day(night)} 18:30:15") for key, (email, night) in self.customers.items() if night >= first_night]
            case "products":
                return [(sku, *product) for sku, product in self.products.items()]
            case "orders":
                return [(key, order.customer, order.status, order.revision, order.total) for key, order in orders.items()]
            case "items":
                return [(key, sku, order.status, order.revision, *item) for key, order in orders.items() for sku, item in order.items.items()]
        return [(get_day(night), kind, amount) for night, kind, amount in self.payouts if night >= first_night]


def index_keyless_rows(rows):
    """Returns {(cells..., occurrence number): ()}, so that a multiset of rows compares like a table with a key."""
    indexed_rows = {}
    for row in rows:
        occurrence = 0
        while (*row, occurrence) in indexed_rows:
            occurrence += 1
        indexed_rows[*row, occurrence] = ()
    return indexed_rows


@dataclass
class Export:
    source: str
    night: int
    rows: list
    state: dict  # Shop.get_state() when the export was made
    size: int | None = None  # the number of bytes delivered, if the export is cut off

    @property
    def name(self):
        return f"{self.source}_{self.night}.csv"

    @property
    def text(self):
        return HEADERS[self.source] + "\n" + "".join(",".join(map(str, row)) + "\n" for row in self.rows)

    @property
    def cut_line(self):
        """The line in which the delivered bytes end."""
        return self.text[:self.size].count("\n") + 1

    def cut_at_random_byte(self, rng):
        """Sets `size`, but never so that the remainder is indistinguishable from a whole export.

        That is the case at either side of a line end, and within a last cell with fewer than ten rows above it.
        """
        text = self.text
        while True:
            self.size = rng.randrange(1, len(text))
            is_in_last_cell = "," not in text[self.size:].partition("\n")[0]
            if "\n" not in text[self.size - 1:self.size + 1] and not (is_in_last_cell and self.cut_line < 12):
                return


class Delivery:
    """Exports the shop every night. Exports overlap, and some are late, repeated or cut off."""

    def __init__(self, shop, rng):
        self.shop, self.rng = shop, rng
        self.newest = {}  # source -> the delivered export that was made last
        self.newest_whole = {}  # likewise, among those that were not cut off
        self.pending = []  # (night of arrival, export)
        self.delivered = []

    def create_export(self, source):
        previous = self.newest_whole.get(source)
        first_night = previous.night + 1 - self.rng.choice([0, 2, 5, 9]) if previous else 0
        return Export(source, self.shop.night, self.shop.export_rows(source, first_night), self.shop.get_state(source))

    def schedule_download(self, name):
        """Schedules the whole content of the cut-off export `name`, unless that is already scheduled."""
        if all(export.name != name for _, export in self.pending):
            export = next(export for export in self.delivered if export.name == name)
            self.pending.append((self.shop.night + self.rng.randint(1, 3), Export(export.source, export.night, export.rows, export.state)))

    def deliver_exports(self, has_faults):
        """Returns tonight's files as {name: text}."""
        rng, night, files = self.rng, self.shop.night, {}
        whole_exports = [export for export in self.delivered[-40:] if export.size is None]
        for source in HEADERS:
            export, delay = self.create_export(source), 0
            if has_faults and rng.random() < 0.07:
                export.cut_at_random_byte(rng)
            elif has_faults and rng.random() < 0.05:
                delay = rng.randint(1, 4)
            if source == "products":  # a snapshot has no version column, so it never overtakes an earlier one
                delay = max([min(delay, 1)] + [arrival - night for arrival, other in self.pending if other.source == source])
            self.pending.append((night + delay, export))
        for export in [export for arrival, export in self.pending if arrival <= night]:
            files[export.name] = export.text[:export.size]
            self.delivered.append(export)
            for newest in [self.newest] + [self.newest_whole] * (export.size is None):
                if export.night >= newest.get(export.source, export).night:
                    newest[export.source] = export
        self.pending = [(arrival, export) for arrival, export in self.pending if arrival > night]
        if has_faults and rng.random() < 0.4:
            export = rng.choice(whole_exports)
            if export.source != "products" or export is self.newest["products"]:
                files[export.name.replace(".csv", f" ({night}).csv")] = export.text
        return files
