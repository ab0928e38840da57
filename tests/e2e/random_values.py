"""Seeded random values as text, biased toward boundary cases. SLUICE_SEED sets the seed."""

import datetime
import json
import os
import random
import struct
import uuid

SEED = int(os.environ.get("SLUICE_SEED", 1))


def generate_digits(rng: random.Random, max_digits: int) -> str:
    return "".join(rng.choices(rng.choice(["0123456789", "0123456789", "09", "05", "9"]), k=rng.randint(1, max_digits)))


def generate_integer(rng: random.Random, bit_count: int) -> str:
    limit = 1 << (bit_count - 1)
    return str(rng.choice([rng.randint(-9, 30), rng.randint(-400, 400), rng.randint(-limit, limit - 1) >> rng.randrange(bit_count),
                           rng.choice([0, 1, -1, -limit, limit - 1])]))


def generate_decimal(rng: random.Random, max_digits: int = 45) -> str:
    size = rng.choice([2, 4, 4, 10, max_digits])
    fraction = rng.choice(["", "." + generate_digits(rng, 3), "." + generate_digits(rng, size)])
    return rng.choice(["", "", "-"]) + str(int(rng.choice(["0", generate_digits(rng, size), generate_digits(rng, size)]))) + fraction


def generate_float(rng: random.Random, single: bool = False) -> str:
    [random_bits_value] = struct.unpack("f", rng.randbytes(4)) if single else struct.unpack("d", rng.randbytes(8))
    power = 2.0 ** rng.randint(*rng.choice([(-40, 60), (-149, 127) if single else (-1074, 1023)]))
    return rng.choice([generate_decimal(rng, 18), repr(rng.uniform(-1, 1) * 10 ** rng.randint(-12, 18)), f"{rng.randint(1, 999)}e{rng.randint(-30, 30)}",
                       repr(power), repr(random_bits_value).replace("nan", "Infinity")])


def generate_date(rng: random.Random) -> str:
    year = rng.choice([rng.randint(2015, 2026), rng.randint(1880, 2110), rng.randint(1000, 9000)])
    month_and_day = rng.choice([(1, 1), (3, 1), (3, 10), (11, 3), (rng.randint(1, 12), 1), (rng.randint(1, 12), 15)])
    return str(datetime.date(year, *month_and_day) + datetime.timedelta(rng.randint(-4, 4)))


def generate_time(rng: random.Random) -> str:
    hour, minute, second = rng.choice([0, 1, 2, 12, 23, rng.randrange(24)]), rng.randrange(60), rng.randrange(60)
    return f"{hour:02}:" + rng.choice(["00:00", "59:59", f"{minute:02}:{second:02}"]) + rng.choice(["", "." + generate_digits(rng, 6)])


def generate_timestamp(rng: random.Random) -> str:
    return f"{generate_date(rng)} {generate_time(rng)}"


def generate_utc_offset(rng: random.Random) -> str:
    return rng.choice(["+00", "-03", "+05:30", "-0930", "+14"])


def generate_interval(rng: random.Random, integral: bool = True) -> str:
    units = [unit for unit in ("years", "mons", "weeks", "days", "hours", "min", "secs") if rng.random() < 0.35] or ["day"]
    return " ".join(f"{rng.randint(-15, 70)}{'' if integral else rng.choice(['', '.5', '.' + generate_digits(rng, 4)])} {unit}"
                    for unit in units)


def generate_text(rng: random.Random) -> str:
    return "".join(rng.choices("ab \"',\\.éñ中🍵", k=rng.randint(0, 12))).strip() or "\\."


def generate_uuid(rng: random.Random) -> str:
    value = uuid.UUID(int=rng.getrandbits(128))
    return rng.choice([str(value), value.hex.upper(), f"{{{value}}}"])


def generate_json(rng: random.Random, depth: int = 3) -> str:
    parts = [generate_json(rng, depth - 1) for _ in range(rng.randrange(4) if depth else 0)]
    members = (f"{json.dumps(rng.choice(['a', 'b', 'aa', 'é', '']))} :{part}" for part in parts)
    return rng.choice([f"[{','.join(parts)}]", f"{{{', '.join(members)}}}", generate_decimal(rng) + rng.choice(["", "e3", "E-2"]),
                       json.dumps(generate_text(rng) + rng.choice("\t\x01/x"), ensure_ascii=rng.random() < 0.5), "true"])
