"""Random numeric and date expressions match PostgreSQL.

SLUICE_SEED sets the random seed, and SLUICE_EXPRESSIONS the number of expressions.
"""

import decimal
import os
import random
import re

import evaluator
import harness
import random_values as values

EXPRESSION_COUNT = int(os.environ.get("SLUICE_EXPRESSIONS", 500))
ROW_COUNT = 30
ZONES = ["UTC", "America/Sao_Paulo", "America/Chicago", "Asia/Kolkata"]

COLUMNS = {
    "i2": ("smallint", lambda rng: values.generate_integer(rng, 16)),
    "i4": ("integer", lambda rng: values.generate_integer(rng, 32)),
    "i8": ("bigint", lambda rng: values.generate_integer(rng, 64)),
    "few": ("integer", lambda rng: str(rng.randint(-3, 13))),
    "n1": ("numeric", values.generate_decimal),
    "n2": ("numeric", lambda rng: values.generate_decimal(rng, 3)),
    "f4": ("real", lambda rng: values.generate_decimal(rng, 6)),
    "f8": ("double precision", values.generate_float),
    "d1": ("date", values.generate_date),
    "t1": ("time", values.generate_time),
    "ts1": ("timestamp", values.generate_timestamp),
    "ts2": ("timestamp", values.generate_timestamp),
    "tz1": ("timestamptz", lambda rng: values.generate_timestamp(rng) + "+00"),
    "span": ("interval", values.generate_interval),
}


def quote_words(words):
    return [f"'{word}'" for word in words.split()]


NUMBERS = evaluator.Grammar({
    "int": ["i2", "i4", "i8", "few", "2", "7", "(-1)", "({int} {operator} {int})", "({int} % {int})", "abs({int})", "(- {int})",
            "gcd({int}, i4)", "lcm(i4, {int})", "({int} {bitwise} {int})", "(~ {int})", "({int} << few)", "({int} >> few)",
            "({any})::int", "({any})::bigint", "({any})::smallint", "scale({exact})", "min_scale({exact})"],
    "exact": ["n1", "n2", "0.5", "100.00", "({exact} {operator} {exact})", "({exact} {operator} {int})", "mod({exact}, {exact})",
              "div({exact}, {exact})", "round({exact}, few)", "trunc({exact}, few)", "{rounding}({exact})",
              "trim_scale({exact})", "({int})::numeric", "({any})::numeric(9, 2)", "f4::numeric"],
    "float": ["f4", "f8", "({float} {operator} {any})", "{rounding}({float})", "({any})::float8", "({any})::real",
              "{curve}({float})", "{angle}({any})", "power({float}, {any})", "atan2({any}, {any})"],
    "any": ["{int}", "{exact}", "{float}"],
    # PostgreSQL does not always round the last digit correctly, so these compare fewer digits.
    "all": ["{any}", "{any}", "{any}", "sqrt({exact})", "round({curve}(n2 % 20), 12)", "scale({curve}(n2 % 50))",
            # The scale of an integer power depends on the PostgreSQL version.
            "round(power(n2 % 3, few), 6)", "scale(power(abs(n2), trunc(n1) % 5 + 0.25))", "round(log(n2, n1), 8)", "scale(log(n2, n1))",
            "width_bucket({exact}, n2, i2, few)", "width_bucket(f4, -50, 100, few)"],
    "operator": ["+", "-", "*", "/"],
    "bitwise": ["&", "|", "#"],
    "rounding": ["round", "trunc", "ceil", "floor", "sign", "abs"],
    "curve": ["sqrt", "exp", "ln", "log"],
    "angle": ["sin", "cos", "tan", "asin", "acos", "atan", "degrees", "radians", "cbrt"],
})

DATES = evaluator.Grammar({
    "date": ["d1", "date '2024-02-29'", "({date} + few)", "({date} - few)", "({moment})::date", "make_date(2023, few, few + 17)"],
    "time": ["t1", "({local})::time", "({time} + {span})", "({time} - {span})", "make_time(few, few * 5, n2)"],
    "local": ["ts1", "ts2", "({date} + {time})", "({date} + {span})", "({local} - {span})", "({zoned} AT TIME ZONE {zone})",
              "date_trunc({unit}, {local})", "({moment})::timestamp", "date_bin('7 hours', {local}, '2001-01-01')",
              "make_timestamp(2024, few, 30, few, 0, 1.5)"],
    "zoned": ["tz1", "({zoned} + {span})", "({zoned} - {span})", "({local} AT TIME ZONE {zone})", "({moment})::timestamptz",
              "date_trunc({unit}, {zoned})", "date_trunc({unit}, {date})", "date_trunc({unit}, {zoned}, {zone})",
              "to_timestamp(i4 + 0.25)", "make_timestamptz(2018, few, 4, 0, 30, 0, 'America/Sao_Paulo')"],
    "span": ["span", "interval '1 mon'", "interval '36 hours'", "({span} + {span})", "({span} - {span})", "(- {span})",
             "({span} * (few / 4.0))", "({span} / (few + 5))", "({time} - {time})", "justify_hours({span})",
             "justify_days({span})", "justify_interval({span})", "date_trunc({unit}, span)",
             "make_interval(months => few, days => few, secs => few / 8.0)"],
    "moment": ["{date}", "{local}", "{zoned}"],
    "any": ["{moment}", "{time}", "{span}"],
    "all": ["{any}", "{any}", "({any})::text", "extract({field} FROM {any})", "extract({field} FROM {moment})",
            "date_part({unit}, {any})", "({date} - {date})", "({moment} - {local})", "age({moment}, {moment})"],
    "unit": quote_words("microseconds milliseconds second minute hour day week month quarter year decade century"),
    "field": ["{unit}", *quote_words("epoch dow isodow doy isoyear julian millennium timezone timezone_hour timezone_minute")],
    "zone": quote_words("UTC America/Sao_Paulo europe/lisbon Asia/Kathmandu EST PST CET"),
})

TIME_FIELDS = "HH24 hh24 MI SS MS US FF1 FF4 SSSS AM pm A.M. DD DDD MM YYYY YY".split()
DATE_FIELDS = TIME_FIELDS + """HH HH12 YYY Y IYYY IY MONTH Month month MON Mon mon DAY Day DY dy D ID IDDD W WW IW CC J Q RM rm
                                 AD b.c. TZ tz TZH TZM OF""".split()
PARSABLE_DATE_FIELDS = [["YYYY", "MM", "DD"], ["YY", "Mon", "DD"], ["YYYY", "FMMonth", "DDth", "Dy"], ["YYYY", "DDD"], ["YYYY", "RM"],
                        ["IYYY", "IW", "ID"], ["IYYY", "IDDD"], ["J"], ["YYY", "WW"], ["YYYY", "MONTH", "W"], ["YYYY", "FMMM", "FMDD"]]
PARSABLE_TIME_FIELDS = [[], ["HH24", "MI"], ["HH12", "MI", "SS", "AM"], ["HH24", "SS", "MS"], ["FMSSSS", "US"], ["HH", "FF2"],
                        ["HH24", "TZH", "TZM"]]
SEPARATORS = ["", "-", "/", " ", ", ", ":", "  ", '"T"', '" at "']


def join_fields(rng, fields):
    return "".join(field + rng.choice(SEPARATORS[field.startswith(("FM", "J")):]) for field in fields)


def generate_date_pattern(rng, fields):
    return join_fields(rng, (rng.choice(["", "", "FM", "TM"]) + field + rng.choice(["", "", "", "th", "TH"]) + "|"
                             for field in rng.choices(fields, k=rng.randint(1, 4))))


def generate_number_pattern(rng):
    integer_part = rng.choice(["9", "0", "999", "990", "000", "9099", "9,999", "999G999G990", "0,000,000", "9" * 19, ""])
    fraction = rng.choice(["", ".9", ".99", "D00", ".0099", ".990"][not integer_part:])
    signed = rng.choice(["{}", "{}", "S{}", "{}S", "MI{}", "{}MI", "SG{}", "{}PL", "{}PR", "L{}", "${}", '{}" kg"', "{}th"])
    return rng.choice(["", "FM"]) + rng.choice([signed.format(integer_part + fraction)] * 9 + [integer_part + "9V99"])


class Functions(harness.TestCase):
    def setUp(self):
        self.rng = random.Random(values.SEED)
        self.columns = {name: (type_name, [generate_text(self.rng) for _ in range(ROW_COUNT - 1)] + [None])
                        for name, (type_name, generate_text) in COLUMNS.items()}

    def assert_matches_postgres(self, generate_text, zones=("UTC",)):
        for zone in zones:
            expressions = sorted({generate_text(self.rng) for _ in range(EXPRESSION_COUNT // len(zones))})
            self.assertEqual(evaluator.find_differences(expressions, self.columns, zone)[:12], [], zone)

    def test_numbers(self):
        self.assert_matches_postgres(lambda rng: NUMBERS.generate_expression(rng, "all"))

    def test_logarithms_and_powers_are_correctly_rounded(self):
        cells = [f"{self.rng.randint(2, 10 ** self.rng.randint(1, 6))}e-{self.rng.randint(1, 5)}" for _ in range(1000)]
        exact = {"ln(x)": lambda x: x.ln(), "log(x)": lambda x: x.log10(), "exp(x % 7)": lambda x: (x % 7).exp(),
                 "power(x, 0.35)": lambda x: x ** decimal.Decimal("0.35"), "sqrt(x)": lambda x: x.sqrt()}
        with decimal.localcontext(prec=60, rounding=decimal.ROUND_HALF_UP):
            for (expression, function), result in zip(exact.items(), evaluator.evaluate_in_sluice(list(exact), {"x": ("numeric", cells)})):
                for cell, actual in zip(cells, map(decimal.Decimal, result["cells"]), strict=True):
                    self.assertEqual(actual, function(decimal.Decimal(cell)).quantize(actual), f"{expression} of {cell}")

    def test_dates(self):
        self.assert_matches_postgres(lambda rng: DATES.generate_expression(rng, "all"), ZONES)

    def test_date_formatting(self):
        self.assert_matches_postgres(lambda rng: f"to_char({rng.choice(['d1', 'ts1', 'tz1'])}, '{generate_date_pattern(rng, DATE_FIELDS)}')", ZONES)
        self.assert_matches_postgres(lambda rng: f"to_char({rng.choice(['t1', 'span'])}, '{generate_date_pattern(rng, TIME_FIELDS)}')")

    def test_date_parsing(self):
        def generate_text(rng):
            fields = rng.choice(PARSABLE_DATE_FIELDS) + rng.choice(PARSABLE_TIME_FIELDS)
            rng.shuffle(fields)
            format_pattern = join_fields(rng, fields)
            exact_pattern = format_pattern if re.search("MONTH|RM", format_pattern) else "FX" + format_pattern  # FX cannot parse their padding
            parse_pattern = rng.choice([format_pattern, format_pattern, exact_pattern, format_pattern.replace("-", " "), format_pattern.replace(", ", "/")])
            # PostgreSQL reads the two-digit years 50 to 69 as 20xx, and 070 to 099 as 19xx.
            time = "CASE WHEN extract(year FROM tz1) % 100 NOT BETWEEN 50 AND 69 THEN tz1 END" if "YY" in fields else "tz1"
            if "YYY" in fields:
                time = "CASE WHEN extract(year FROM tz1) % 1000 NOT BETWEEN 70 AND 99 THEN tz1 END"
            return f"{rng.choice(['to_date', 'to_timestamp'])}(to_char({time}, '{format_pattern}'), '{parse_pattern}')"
        self.assert_matches_postgres(generate_text, ZONES)

    def test_number_formatting(self):
        self.assert_matches_postgres(lambda rng: f"to_char({rng.choice(['few', 'i2::int', 'n1', 'n2', '(n2 % 9)::real', 'n2::float8'])}, '{generate_number_pattern(rng)}')")

    def test_number_parsing(self):
        def generate_text(rng):
            pattern = generate_number_pattern(rng).replace("V", ".").replace("th", "")
            if re.search("[,G]", pattern):  # under FM, PostgreSQL drops a digit for each comma
                pattern = pattern.removeprefix("FM")
            return f"to_number(to_char(n2 % 90000, '{pattern}'), '{pattern}')"
        self.assert_matches_postgres(generate_text)


if __name__ == "__main__":
    harness.main()
