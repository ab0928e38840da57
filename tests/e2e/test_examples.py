"""The shop project and those under examples/, on synthetic samples and, when available, on real files."""

import shutil
from collections import Counter
from decimal import Decimal

import harness
from containers import build_workbook


def sum_column(rows, column):
    return str(sum(Decimal(row[column]) for row in rows if row[column]))


def count_values(rows, column):
    return Counter(row[column] for row in rows)


def select_columns(rows, *columns):
    return sorted("|".join(row[column] for column in columns) for row in rows)


class ExampleTestCase(harness.TestCase):
    example_directory = ""

    def copy_example(self, pattern="*", postgres=False):
        """Copies the example with only the sample exports that match `pattern`."""
        source = harness.ROOT / self.example_directory
        project = self.copy_project(source, postgres, exports=False)
        for path in source.glob("data/import_manual/*_sample.*"):
            if path.match(pattern):
                project.write_export(path.name, path.read_bytes())
        return project

    def run_example(self, postgres):
        """Runs all three programs on an unmodified copy of the example."""
        project = self.copy_example(postgres=postgres)
        project.run_programs()
        return project

    def export_again_without_item(self, project, item, old_subtotal, new_subtotal):
        """Exports the sample again without the line that has `item`, and runs all three programs."""
        [sample] = project.path.glob("data/import_manual/*_sample.csv")
        lines = sample.read_bytes().replace(old_subtotal, new_subtotal).splitlines(keepends=True)
        project.write_export(f"{sample.stem}_2.csv", b"".join(line for line in lines if item not in line))
        project.run_programs()
        self.assertEqual([finding for finding in project.read_findings() if finding["rule"] != "encoding"], [])

    def run_on_real_files(self, directory, *names, sample_pattern="no sample"):
        """Loads the files `names` of ../shared/samples/`directory`, and samples matching `sample_pattern`, into PostgreSQL."""
        paths = [harness.get_shared_path(f"samples/{directory}/{name}") for name in names]
        project = self.copy_example(sample_pattern, postgres=True)
        for path in paths:
            shutil.copyfile(path, project.path / "data/import_manual" / path.name)
        project.run_programs()
        return project


class Shop(ExampleTestCase):
    def test_newest_valid_client_version_is_kept(self):
        project = self.copy_example()
        project.run_stage_and_transform()
        clients = {row["cpf"]: row for row in project.read_processed_rows("dim_cliente")}
        self.assertEqual(project.read_row_counts("dim_cliente"), dict(read=14, kept=11, duplicate=2, filtered=0, rejected=1))
        for cpf, column, value in [("00000010154", "cep", "01000001"), ("00000010235", "endereco", "Travessa da Mudança, 7"),
                                   ("00000010235", "data_criacao", "2024-03-06"), ("00000010316", "endereco", "Avenida Nova, 500"),
                                   ("00000010405", "data_nascimento", ""), ("00000010588", "cidade", "São Paulo"),
                                   ("00000010669", "data_nascimento", "1985-06-18"), ("00000011126", "data_criacao", "2024-03-04"),
                                   ("00000011207", "data_criacao", "2024-03-06")]:
            self.assertEqual(clients[cpf][column], value, (cpf, column))

    @harness.for_each_warehouse
    def test_variations_inherit_and_orphans_are_rejected(self, postgres):
        project = self.run_example(postgres)
        self.assertEqual(select_columns(project.read_processed_rows("dim_produto"), "sku", "nome", "categoria", "estoque_quantidade"), [
            "007|Caderno pautado|Papelaria|1200", "BON-AZ|NOME NÃO ENCONTRADO|CATEGORIA NÃO ENCONTRADA|3",
            "CAM-G|Camiseta básica grande|Roupas|7", "CAM-P|Camiseta básica|Roupas|12", "CAM|Camiseta básica|Roupas|0",
            "CAN|Caneca de cerâmica|Casa|35", "CHA|Chá de hibisco|Mercearia|60", "RED|Rede de algodão|Casa|5"])
        self.assertEqual(project.read_row_counts("fato_vendas"), dict(read=25, kept=15, duplicate=3, filtered=0, rejected=7))
        self.assertEqual(select_columns(project.read_findings(table="fato_vendas", rule="foreign_key"), "value"),
                         ["00000010820", "00000011398", "00000011398", "507", "999"])
        self.assertEqual(project.query_rows("SELECT count(DISTINCT id), sum(quantidade) FROM fato_vendas"), [("15", "25")])
        self.assertEqual(project.query_rows("SELECT data_criacao, quantidade FROM fato_vendas WHERE pedido_numero IN (1002, 1004)"
                                            " ORDER BY pedido_numero"), [("2024-02-16", "1"), ("2024-02-19", "1")])
        self.assertEqual(project.query_rows("SELECT DISTINCT pedido_situacao FROM fato_vendas WHERE pedido_numero = 1009"),
                         [("Pedido Entregue",)])
        self.assertIn("1011|1145.20", select_columns(project.read_processed_rows("fato_vendas"), "pedido_numero", "valor_total"))

    def test_cnpj_is_not_truncated_to_cpf(self):
        project = self.copy_example("no sample")
        project.write_export("clientes.csv", "cpf,nome\n101-54,Ana\n00.000.001/0154-00,Loja\n")
        project.run_stage_and_transform()
        self.assertEqual(select_columns(project.read_processed_rows("dim_cliente"), "cpf", "nome"), ["00000010154|Ana"])
        self.assertEqual(select_columns(project.read_findings(action="rejected"), "rule", "line"), ["too_long|3"])


class SalesCleaning(ExampleTestCase):
    example_directory = "examples/sales-cleaning"

    @harness.for_each_warehouse
    def test_synthetic_rows(self, postgres):
        project = self.run_example(postgres)
        self.assertEqual(project.read_processed_text("sales").splitlines()[1:], [
            "10,2025-06-08,007,Cable,Electronics,4,0.00,0.00",
            "0,2025-06-07,unknown,Desk mat,Office,3,12.00,36.00",
            "9,2025-05-20,k14,unknown,unknown,0,30.00,0.00",
            "8,2025-02-10,K-12,Router,Electronics,1,80.50,80.50",
            "8,2025-02-10,K-12,Router,Electronics,1,80.50,80.50",
            "7,unknown,007,Webcam,Electronics,2,45.00,90.00",
            "11,unknown,K-12,Lamp,Office,1,19.99,19.99"])
        self.assertEqual(select_columns(project.read_findings(), "action", "value"), ["nulled|soon"])
        self.assertEqual(project.query_value("SELECT count(*) FROM sales"), "7")

    def test_real_file(self):
        project = self.run_on_real_files("sales-cleaning", "sales.csv")
        self.assertEqual(project.read_processed_text("sales"), harness.get_shared_path("samples/sales-cleaning/expected.csv").read_text())
        self.assertEqual(project.query_value('SELECT sum("Total Amount") FROM sales'), "83400.00")


class Pivot(ExampleTestCase):
    example_directory = "examples/pivot"

    @harness.for_each_warehouse
    def test_new_product_adds_its_columns(self, postgres):
        project = self.run_example(postgres)
        self.assertEqual(project.read_processed_text("customer_totals").splitlines(), [
            "CustomerID,Qty_Eraser,Qty_Folder,Qty_Stapler,Amt_Eraser,Amt_Folder,Amt_Stapler",
            "1,,15,2,,45,28", "2,,1,1,,3,14", "3,6,,,6,,"])
        project.write_export("sales_may.txt", "CustomerID,Product,Month,Quantity,Amount\n3,Glue,May,4,8\n")
        project.run_programs()
        self.assertEqual(project.query_rows('SELECT "Qty_Glue", "Qty_Folder" FROM customer_totals ORDER BY "CustomerID"'),
                         [(None, "15"), (None, "1"), ("4", None)])

    @harness.for_each_warehouse
    def test_colliding_or_unsafe_product_names_get_distinct_columns(self, postgres):
        products = ["Pen", "pen", "Red Pen", "Red_Pen", '"a""b; c"', "é" * 70 + "1", "é" * 70 + "2"]
        rows = "".join(f"1,{product},May,{n},{n}\n" for n, product in enumerate(products, 1))
        project = self.copy_example("no sample", postgres)
        project.write_export("sales.csv", "CustomerID,Product,Month,Quantity,Amount\n" + rows)
        project.run_programs()
        [row] = project.query_rows("SELECT * FROM customer_totals")
        self.assertEqual(sorted(row[1:]), sorted("1234567" * 2))

    def test_real_file(self):
        project = self.run_on_real_files("pivot", "sales_raw_data.txt")
        header, *rows = harness.get_shared_path("samples/pivot/expected.csv").read_text().splitlines()
        self.assertEqual(project.read_processed_text("customer_totals").splitlines(), [header, *sorted(rows)])
        self.assertEqual(project.query_value('SELECT sum("Amt_Notebook") FROM customer_totals'), "4050")


class MonthlySales(ExampleTestCase):
    example_directory = "examples/monthly-sales"

    @harness.for_each_warehouse
    def test_synthetic_rows(self, postgres):
        project = self.run_example(postgres)
        self.assertEqual(select_columns(project.read_processed_rows("sales"), "Order ID", "Date", "Time", "Total Sales"), [
            "5001|2025-03-04|09:15:00|49.00", "5002|2025-03-09|18:40:00|12.00",
            "5002|2025-03-09|18:40:00|36.00", "5005|2025-04-01|00:20:00|25.00"])
        self.assertEqual(project.read_row_counts("sales"), dict(read=7, kept=4, duplicate=1, filtered=0, rejected=2))

    @harness.for_each_warehouse
    def test_monthly_files_merge_into_existing_table(self, postgres):
        project = self.copy_example(postgres=postgres)
        project.execute_sql(project.read_file("ddl.sql") + "INSERT INTO sales VALUES (1, 'Old', 1, 2, 'x', '2020-01-01', '10:00:00', 2);")
        project.run_programs()
        project.write_export("Sales_April.txt", "Order ID\tProduct\tQuantity Ordered\tPrice Each\tOrder Date\tPurchase Address\n"
                             "5005\tTea Towels (3-pack)\t4\t6.25\t04/01/25 00:20\t5 Trial Ln, Hillview, ZZ 00005\n"
                             "5006\tKettle\t1\t39.99\t04/02/25 10:00\t6 Mock Way\n")
        project.write_export("Sales_May.xlsx", build_workbook(May=[
            ["Order ID", "Product", "Quantity Ordered", "Price Each", "Order Date", "Purchase Address"],
            [5007, "Kettle", 2, 39.99, "05/03/25 08:00", "7 Mock Way"]]))
        project.run_programs()
        self.assertEqual(project.query_rows('SELECT "Order ID" FROM sales ORDER BY 1'),
                         [(order,) for order in ("1", "5001", "5002", "5002", "5005", "5006", "5007")])

    def test_real_file(self):
        project = self.run_on_real_files("monthly-sales", "Sales_July_2019.csv")
        self.assertEqual(project.read_row_counts("sales"), dict(read=14291, kept=14273, duplicate=18, filtered=0, rejected=0))
        self.assertEqual(project.query_rows('SELECT count(*), sum("Total Sales"), sum("Quantity Ordered"), count(DISTINCT "Order ID"),'
                                            ' min("Date" + "Time"), max("Date" + "Time") FROM sales'),
                         [("14273", "2645585.25", "16051", "13760", "2019-07-01 06:08:00", "2019-08-01 03:52:00")])


class VendorCatalogue(ExampleTestCase):
    example_directory = "examples/vendor-catalogue"
    LOOKUP_SAMPLES = "*[a-z]s_sample.csv"

    @harness.for_each_warehouse
    def test_synthetic_rows(self, postgres):
        expected = {  # for items 1000, 999, 0042 and W-7
            "ean13": ["0200000000011", "0200000000028", "0020000000004", ""],
            "cost_price": ["1250.00", "100.00", "54.00", "31.50"],
            "min_price": ["1500.00", "", "", ""],
            "weight": ["6.25", "6.25", "", "6.25"],
            "prop_65": ["t", "f", "f", "f"],
            "made_to_order": ["f"] * 4,
            "product__description": ["A lantern for the porch.", "", "", ""],
            "product__bullets__0": ["It weighs 6.25 lb!", "", "", ""],
            "product__bullets__1": ["Bulbs are sold apart.", "", "", ""],
            "product__configuration__codes": ["finish", "finish", "not finish", "not finish"],
            "product__country_of_origin__alpha_3": ["CHN", "VNM", "PHL", "UNK"],
            "product__parent_sku": ["999", "999", "", ""],
            "attrib__assembly_required": ["f", "f", "t", "t"],
            "attrib__finish": ["Aged Brass,Clear", "Polished Nickel", "", ""],
            "attrib__ul_certified": ["t", "f", "f", "f"],
            "attrib__warranty_years": ["2"] * 4,
            "attrib__number_bulbs": ["3", "1", "0", "0"],
            "attrib__bulb_type": ["A19,B11", "A19", "", ""],
            "attrib__bulb_included": ["No", "Yes", "Yes", "Yes"],
        }
        project = self.run_example(postgres)
        rows = {row["manufacturer_sku"]: row for row in project.read_processed_rows("catalogue")}
        self.assertEqual({column: [rows[sku][column] for sku in ("1000", "999", "0042", "W-7")] for column in expected},
                         expected)
        self.assertEqual(select_columns(project.read_findings(), "rule", "key"),
                         ["barcode_check_digit|0042", "country_is_known|W-7", "invalid_value|0042", "title_is_not_garbled|W-7"])

    @harness.for_each_warehouse
    def test_updated_chemical_list_changes_catalogue(self, postgres):
        project = self.run_example(postgres)
        project.write_export("prop_65_chemicals_sample.csv", "chemical\nWOOD\n")
        project.run_programs()
        self.assertEqual(project.query_rows("SELECT manufacturer_sku FROM catalogue WHERE prop_65"), [("0042",)])

    def test_real_rows(self):
        project = self.run_on_real_files("vendor-catalogue", "input-300.csv", sample_pattern=self.LOOKUP_SAMPLES)
        rows, items = project.read_processed_rows("catalogue"), project.read_processed_rows("items")
        layout = harness.get_shared_path("samples/vendor-catalogue/example.csv").read_text(encoding="utf-8-sig")
        self.assertEqual(list(rows[0]), layout.splitlines()[0].split(","))
        for column, counts in {
            "made_to_order": {"f": 300}, "attrib__warranty_years": {"2": 300},
            "product__configuration__codes": {"finish": 263, "not finish": 37},
            "product__country_of_origin__alpha_3": {"CHN": 170, "IDN": 78, "IND": 24, "VNM": 9, "THA": 1, "PHL": 4, "UNK": 14},
            "product__parent_sku": {"": 294, "3169-067": 2, "3215-006": 2, "D4144": 2},
            "attrib__assembly_required": {"t": 37, "f": 263}, "attrib__ul_certified": {"t": 82, "f": 218},
            "attrib__bulb_included": {"No": 52, "Yes": 248},
        }.items():
            self.assertEqual(count_values(rows, column), counts, column)
        self.assertEqual([count_values(rows, column)[""] for column in ("ean13", "product__description", "product__bullets__0", "weight")],
                         [6, 141, 300 - 136, 68])
        self.assertEqual([sum_column(rows, "cost_price"), sum_column(items, "msrp"), sum_column(rows, "weight")],
                         ["99762.43", "210989.85", "4440.34"])
        self.assertEqual(project.query_rows("SELECT min(created), max(created) FROM items"), [("2009-08-13", "2018-10-12")])
        self.assertEqual(len(project.read_findings(rule="title_is_not_garbled")), 15)

    def test_real_row_of_full_width(self):
        rows = self.run_on_real_files("vendor-catalogue", "input-full-width.csv", sample_pattern=self.LOOKUP_SAMPLES).read_processed_rows("catalogue")
        self.assertEqual(select_columns(rows, "ean13", "min_price", "attrib__finish", "attrib__number_bulbs", "attrib__bulb_type"),
                         ["0818008033926|72.00|Rust|0|"])


class Olist(ExampleTestCase):
    example_directory = "examples/olist"

    @harness.for_each_warehouse
    def test_synthetic_rows(self, postgres):
        project = self.run_example(postgres)
        self.assertEqual(select_columns(project.read_processed_rows("products"), "category", "category_english"),
                         ["aquarios|", "jardinagem|gardening", "utensilios_de_cozinha|kitchenware", "|"])
        self.assertEqual(project.query_rows("SELECT zip_prefix, city, state FROM sellers ORDER BY 1"),
                         [("01001", "sao paulo", "SP"), ("01002", "sao paulo", "SP"), ("80001", "curitiba", "PR")])
        self.assertEqual(select_columns(project.read_findings(), "rule", "line"), ["category_is_translated|4", "weight_is_not_zero|3"])

    def test_real_files(self):
        project = self.run_on_real_files("olist", "olist_products_dataset.csv", "olist_sellers_dataset.csv",
                                         "product_category_name_translation.csv")
        self.assertEqual(project.query_rows("SELECT count(*), count(*) - count(category), count(category_english),"
                                            " count(DISTINCT category), sum(weight_g) FROM products"),
                         [("32951", "610", "32328", "73", "75007492")])
        self.assertEqual(project.query_rows("SELECT count(*), count(*) FILTER (WHERE zip_prefix LIKE '0%'), count(DISTINCT state),"
                                            " count(DISTINCT city_as_typed) FROM sellers"), [("3095", "1027", "23", "611")])
        self.assertEqual(project.query_value("SELECT count(*) FROM categories"), "71")
        self.assertEqual(count_values(project.read_findings(), "rule"), {"category_is_translated": 13, "weight_is_not_zero": 4})


class Shopify(ExampleTestCase):
    example_directory = "examples/shopify"

    @harness.for_each_warehouse
    def test_synthetic_rows(self, postgres):
        project = self.run_example(postgres)
        self.assertEqual(select_columns(project.read_processed_rows("orders"), "order_name", "email", "created_at", "paid_at", "shipping_zip", "total"), [
            "#1001|pat@example.com|2026-03-02 03:59:00+00|2026-03-02 03:59:30+00|02134|62.38",
            "#1002|sam@example.com|2026-03-02 12:15:00+00||M0M 0M0|23.00",
            "#1003|lee@example.com|2026-03-02 16:00:00+00|2026-03-02 16:00:10+00||24.00"])
        self.assertEqual(project.query_rows("SELECT count(*), count(sku), sum(quantity) FROM order_items"), [("5", "4", "6")])
        self.assertEqual(project.read_findings(), [])

    @harness.for_each_warehouse
    def test_order_exported_again_loses_its_removed_item(self, postgres):
        project = self.run_example(postgres)
        self.export_again_without_item(project, b"Gift Wrap", b",54.00,", b",42.00,")
        self.assertEqual(project.query_rows("SELECT item_name FROM order_items WHERE order_name = '#1001'"), [("Linen Apron - Blue",)])
        self.assertEqual(project.query_value("SELECT count(*) FROM order_items"), "4")

    def test_item_dropped_as_duplicate_is_reported(self):
        project = self.copy_example()
        name = "data/import_manual/orders_export_sample.csv"
        project.write_file(name, project.read_file(name).replace("Pot Holder,9.00,HOL", "Oven Mitt,9.00,MIT"))
        project.run_stage_and_transform()
        self.assertEqual(select_columns(project.read_findings(), "table", "key"), ["order_sums|#1002"])


class Nuvemshop(ExampleTestCase):
    example_directory = "examples/nuvemshop"

    @harness.for_each_warehouse
    def test_synthetic_rows(self, postgres):
        project = self.run_example(postgres)
        self.assertEqual(select_columns(project.read_processed_rows("pedidos"), "pedido", "criado_em", "desconto", "total", "enviado_em", "rastreio"),
                         ["201|2026-04-04 01:15:00+00|0.00|209.70|2026-04-06|AB123", "202|2026-04-05 12:00:00+00|50.00|950.00||"])
        self.assertEqual(select_columns(project.read_processed_rows("itens"), "produto", "valor"),
                         ["Meia de lã|29.90", "Poltrona|1000.00", "Sandália (36)|159.80"])

    @harness.for_each_warehouse
    def test_order_exported_again_loses_its_removed_item(self, postgres):
        project = self.run_example(postgres)
        self.export_again_without_item(project, b"Meia de l", b";189.70;", b";159.80;")
        self.assertEqual(project.query_rows("SELECT pedido, produto FROM itens ORDER BY 1"), [("201", "Sandália (36)"), ("202", "Poltrona")])

    def test_tiendanube_headers(self):
        project = self.copy_example("no sample")
        project.write_export("ventas.csv", "\ufeffNúmero de orden;Email;Fecha;Estado de la orden;Estado del pago;Estado del envío;Moneda;"
                             "Subtotal de productos;Descuento;Costo de envío;Total;Nombre del comprador;DNI / CUIT;Teléfono;Dirección;"
                             "Fecha de pago;Fecha de envío;Nombre del producto;Precio del producto;Cantidad del producto;SKU;"
                             "Código de tracking del envío\n"
                             '7;a@example.com;01/02/2026 10:00:00;Abierta;Recibido;Enviado;ARS;30.50;0;5;35.50;Ana;01;2;Calle 1;'
                             '01/02/2026;02/02/2026;Mate;15.25;2;M;="007"\n')
        project.run_stage_and_transform()
        self.assertEqual(select_columns(project.read_processed_rows("pedidos"), "pago_em", "frete", "rastreio"), ["2026-02-01|5.00|007"])
        self.assertEqual(project.read_findings(), [])


class WooCommerce(ExampleTestCase):
    example_directory = "examples/woocommerce"

    @harness.for_each_warehouse
    def test_synthetic_rows(self, postgres):
        project = self.run_example(postgres)
        rows = project.read_processed_rows("products")
        self.assertEqual(select_columns(rows, "id", "parent_id", "type", "name", "status", "categories", "stock", "weight_kg"), [
            "10||variable|Wool Hat|published|Clothing > Hats|30|",
            "11|10|variation|Wool Hat - Small|published|Clothing > Hats||0.125",
            "20||variable|Poster|draft|Prints\\, framed||",
            "21|20|variation|Poster - A2|published|Prints\\, framed|0|0.300",
            "30||simple|+1 Zine|private|Books||"])
        self.assertEqual(project.query_value("SELECT description FROM products WHERE id = 10"), "<p>Warm.</p>\n<p>Hand wash.</p>")
        self.assertEqual(select_columns(project.read_findings(), "rule", "key"), ["parent_is_in_the_export|41"])


if __name__ == "__main__":
    harness.main()
