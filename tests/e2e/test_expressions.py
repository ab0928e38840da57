"""Documented expressions give their documented results, and random expressions match PostgreSQL.

SLUICE_SEED sets the random seed, and SLUICE_EXPRESSIONS the number of expressions.
"""

import os
import random
import re

import evaluator
import harness

SEED = int(os.environ.get("SLUICE_SEED", 1))
EXPRESSION_COUNT = int(os.environ.get("SLUICE_EXPRESSIONS", 1500))


def read_documented_examples():
    """Yields (expression, result) from every table in docs/ that has the columns Example and Result."""
    for page in sorted(harness.ROOT.glob("docs/*.md")):
        for table in re.findall(r"(?:^\|.*\n)+", page.read_text(), re.M):
            header, _, *rows = ([cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)]
                                for line in table.splitlines())
            if "Example" in header and "Result" in header:
                yield from ((row[header.index("Example")].strip("`"), row[header.index("Result")]) for row in rows)


def format_as_documented(result):
    [cell] = result.get("cells", [{}])
    return "error" if isinstance(cell, dict) else "empty" if cell == "" else f"`{'NULL' if cell is None else cell}`"


class Docs(harness.TestCase):
    def setUp(self):
        self.examples, self.results = map(list, zip(*read_documented_examples()))

    def test_examples_match_documented_results(self):
        cases = zip(self.examples, self.results, evaluator.evaluate_in_sluice(self.examples))
        self.assertEqual([case for case in cases if case[1] != format_as_documented(case[2])], [])

    def test_postgres_matches_documented_results(self):
        cases = zip(self.examples, self.results, evaluator.evaluate_in_postgres(self.examples))
        undefined_function = "42883"
        self.assertEqual([case for case in cases
                          if case[1] != format_as_documented(case[2]) and case[2].get("code") != undefined_function], [])

    def test_every_function_has_an_example(self):
        parser_generated_names = {"like_escape", "similar_to_escape", "timezone"}
        used = set(re.findall(r"(\w+)\(", " ".join(self.examples).lower()))
        self.assertEqual({name for name in evaluator.list_function_names() if name[0].isalpha()} - used - parser_generated_names, set())


TEXTS = ["", " ", "a", "abc", "ABC", "a,b,,c", " São Paulo ", "ÉCOLE élève", "o'neil-SMITH jr", "straße", "日本語 abc", "😀x😀",
         "12-345.67", "a%b_c", "a\\b", "one two\nthree", "aaa", "abab", 'say "x"', "NULL", "x@y.com", "007", "{a}",
         "The quick brown fox, who jumps over 2 lazy dogs; Ångström", None, None]
DOCUMENTS = ['{"a": 1, "b": {"c": [1, "x", null]}}', '[1, [2, 3], {"a": "é\\n\\"q\\""}]', '"a"', "1.50", "null", "true", "{}",
             "[]", '{"b": null, "a": "x", "a": "y"}', '["a", "b"]', '{ "a" : [ 10 , 2e2 ] , "\\u0062" : 2 }', None]
CELLS = {
    "t": ("text", TEXTS), "u": ("text", TEXTS), "v": ("varchar", TEXTS),
    "i": ("integer", ["0", "1", "2", "3", "-1", "-2", "5", "10", "100", None]),
    "k": ("smallint", ["0", "1", "2", "-3", "7", None]),
    "big": ("bigint", ["0", "1", "-5", "3000000000", "9223372036854775807", None]),
    "n": ("numeric", ["0", "1", "1.0", "2.50", "-0.001", "100", "123456789012345678901234.5", None]),
    "f": ("double precision", ["0", "1", "2.5", "-1e+100", "NaN", "Infinity", None]),
    "b": ("boolean", ["t", "f", None]),
    "d": ("date", ["2024-02-29", "1999-12-31", "2024-11-03", None]),
    "ts": ("timestamp", ["2024-02-29 00:00:00", "2024-11-03 01:30:00.25", None]),
    "tz": ("timestamptz", ["2024-02-29 05:00:00+00", "2024-07-01 23:59:59+00", None]),
    "j": ("json", DOCUMENTS), "jb": ("jsonb", DOCUMENTS),
}


def split_productions(text):
    return re.split(r"\s*(?:;;|\n)\s*", text.strip())


GRAMMAR = evaluator.Grammar({symbol: split_productions(text) for symbol, text in {
    "text": r"""t;; u;; t;; u;; v::text;; (t || 'b');; coalesce(u, 'é')
        lower({text});; upper({text});; initcap({text});; reverse({text});; unaccent({text});; md5({text})
        normalize({text}, NFD);; normalize({text});; btrim({text});; ltrim({text}, {word});; rtrim({text}, {word})
        trim(both {word} from {text});; trim(leading from {text});; left({text}, {int});; right({text}, {int})
        substr({text}, {int});; substring({text} from {int} for {int});; substring({text} for {int})
        split_part({text}, {word}, {int});; replace({text}, {word}, {word});; translate({text}, {word}, {word})
        lpad({text}, {int});; lpad({text}, {int}, {word});; rpad({text}, {int}, {word});; repeat({text}, k)
        overlay({text} placing {word} from {int});; overlay({text} placing {word} from {int} for {int})
        ({text} || {word});; ({text} || {number});; ({word} || {text} || {text});; concat({any}, {word}, {any})
        concat_ws({word}, {any}, {any}, {any});; format({form}, {any}, {any});; chr(ascii({text}));; to_hex({int})
        ({any})::text;; {text}::varchar(3)::text;; {text}::char(2)::text;; quote_literal({text});; quote_nullable({text})
        substring({text} from {pattern});; regexp_replace({text}, {pattern}, {with})
        regexp_replace({text}, {pattern}, {with}, {flags});; regexp_replace({text}, {pattern}, {with}, 'g')
        regexp_replace({text}, {pattern}, {with}, {int}, {int});; regexp_substr({text}, {pattern})
        regexp_substr({text}, {pattern}, {int}, {int}, 'i', k)
        ({list})[i];; ({list})[2];; array_to_string({list}, {word});; array_to_string({list}, '|', {word})
        ({json} ->> {key});; ({jsonb} ->> {key});; ({json} #>> {path});; ({jsonb} #>> {path})
        json_extract_path_text({json}, 'b', 'c', '1');; json_typeof({json});; jsonb_typeof({jsonb})
        coalesce({text}, {word});; nullif({text}, {word});; greatest({text}, {word});; least({text}, {text}, {word})
        CASE WHEN {bool} THEN {text} WHEN {bool} THEN {word} END;; CASE {int} WHEN 1 THEN {text} WHEN k THEN 'k' ELSE {word} END
        CASE {text} WHEN 'a' THEN 'one' WHEN 'abc' THEN {text} WHEN 'a' THEN 'again' WHEN '' THEN NULL ELSE {word} END
        CASE {text} WHEN 'aaa' THEN 'x' WHEN 'ABC' THEN 'y' WHEN '007' THEN 'z' WHEN 'aaa' THEN 'again' END""",
    "word": "'';; 'a';; 'ab';; ',';; ' ';; 'é';; 'aã ';; 'b,c';; 'aa';; '😀';; u;; {text}",
    "form": "'%s and %s';; '%2$s%1$s %%';; '%5s|%-4s|';; '%L, %L';; '%s %s %s';; '%z';; '%2$-6L %s'",
    "pattern": r"""'a';; '^a';; 'c$';; '[a-c]+';; '\d+';; '\s+';; '\W';; '[^0-9]';; '(\w+) (\w+)';; '(a)|(b)';; '';; 'b*';; '.'
        '^.*$';; '[[:digit:]]';; '\y\w';; '\m.';; '.\M';; '(?i)é';; '(.)\1';; '\.';; 'a(?=b)';; '[^a-z ]+';; '\D';; '^\s+|\s+$';; '(x)?a'""",
    "with": r"'';; '-';; '<\&>';; '\2\1';; '\\';; 'é,';; u",
    "flags": "'i';; 'gi';; 'c';; ''",
    "like": r"'a%';; '%c';; '%b%';; '_';; '%a_b%';; 'a\%%';; '%';; '';; '%É%';; '%\\%';; 'abc';; '%o%o%';; '__%';; '%SÃO%';; '%Fox%'",
    "int": """i;; i;; k::int;; 1;; 2;; 3;; 0;; (-1);; 7;; length({text});; octet_length({text});; bit_length({text});; (ascii(t) % 9)
        strpos({text}, {word});; position({word} in {text});; regexp_count({text}, {pattern});; regexp_count({text}, {pattern}, {int})
        regexp_instr({text}, {pattern});; regexp_instr({text}, {pattern}, {int}, {int}, 1);; cardinality({list})
        array_length({list}, 1);; array_upper({list}, 1);; array_position({list}, {word});; json_array_length({json})
        jsonb_array_length({jsonb});; num_nulls({any}, {any});; num_nonnulls({any}, {any}, t)
        ({int} + {int});; (10 / (i + {int}));; coalesce({int}, {int});; nullif({int}, {int});; least({int}, {int})
        CASE WHEN {bool} THEN {int} ELSE {int} END;; CASE WHEN i <> 0 THEN 10 / i END""",
    "number": """i;; k;; big;; n;; f;; 1.0;; 2.5;; 3000000000;; {int};; coalesce({number}, {number});; nullif({number}, {number})
        greatest({number}, {number}, '2');; CASE WHEN {bool} THEN {number} ELSE {number} END;; n::numeric(5, 1)""",
    "moment": """d;; ts;; tz;; date '2024-02-29';; coalesce({moment}, {moment});; least({moment}, {moment});; nullif({moment}, {moment})
        CASE WHEN {bool} THEN {moment} ELSE '2024-11-03' END""",
    "order": "=;; <>;; <;; <=;; >;; >=;; !=;; IS DISTINCT FROM;; IS NOT DISTINCT FROM",
    "not": "NOT;; /* plain */",
    "bool": """b;; (i > 1);; (t < u);; (t = 'a');; (NOT {bool});; (b AND {bool});; (b OR {bool});; ({bool} AND n > 1);; ({bool} OR k = 1)
        (i <> 0 AND 10 / i > 2);; ({bool} IS {not} TRUE);; ({bool} IS {not} FALSE);; ({bool} IS {not} UNKNOWN);; ({any} IS {not} NULL)
        ({text} {order} {word});; ({number} {order} {number});; ({moment} {order} {moment});; ({bool} {order} {bool})
        ({number} {not} BETWEEN k AND n);; (i {not} BETWEEN SYMMETRIC k AND 2.5);; ({text} {not} BETWEEN 'a' AND 'b')
        ({text} {not} IN ('a', 'abc', '', 'straße'));; ({text} {not} IN (u, 'a', NULL));; ({number} {not} IN (1, 2.5, 100))
        ({int} {not} IN (k, 0, 3, NULL));; ({moment} IN ('2024-02-29', '1999-12-31'));; ((i, t) {not} IN ((1, 'a'), (k, u)))
        ((i, t) = (k, u));; ((length(t), b) <> (k, {bool}));; ((i, t) IS {not} DISTINCT FROM (k, u));; ({text} {not} LIKE {like});; ({text} {not} ILIKE {like});; ({text} LIKE replace(u, 'b', '%'))
        ({text} LIKE 'a!%%' ESCAPE '!');; ({text} {not} SIMILAR TO '(a|b)+%');; ({text} SIMILAR TO '[0-9]+_%.%')
        ({text} ~ {pattern});; ({text} ~* {pattern});; ({text} !~ {pattern});; (t ~ CASE WHEN b THEN {pattern} ELSE {pattern} END)
        regexp_like({text}, {pattern}, 'i');; regexp_like({text}, 'two$|o.t', 'n');; ({text}::char(4) ~ {pattern})
        ({text}::char(4) {not} LIKE {like});; ({text}::char(4) {order} 'abc ');; starts_with({text}, {word});; ({text} LIKE ANY (ARRAY[{like}, {like}]))
        ({int} > ALL (ARRAY[0, k]));; ({text} = ANY ({list}));; ({text} <> ALL ({list}));; ({jsonb} ? 'a')
        ({jsonb} @> {part});; ({part} <@ {jsonb});; ({jsonb} = {part});; (jb <> j::jsonb);; ({jsonb} ?| {list});; ({jsonb} ?& {list})
        ({list} && {list});; ({list} @> {list});; ({list} <@ '{a,abc,""}'::text[])
        ((v)::text = ANY ((ARRAY['a'::character varying, 'abc'::character varying])::text[]));; ({int} = ANY ('{1,2}'::integer[]))""",
    "list": """string_to_array(t, ',');; string_to_array({text}, {word});; string_to_array({text}, NULL, 'a')
        regexp_split_to_array({text}, {pattern});; regexp_match({text}, {pattern});; ARRAY[{text}, {word}, NULL]
        array_remove({list}, {word});; array_remove({list}, NULL)""",
    "json": """j;; j;; ({json} -> {key});; ({json} #> {path});; to_json({any});; json_build_object('a', {any}, 'b', {any})
        json_build_array({any}, {any})""",
    "jsonb": """jb;; jb;; j::jsonb;; ({jsonb} -> {key});; ({jsonb} #> {path});; jsonb_extract_path({jsonb}, 'b');; to_jsonb({any})
        jsonb_build_object({word}, {any}, 'a', {any});; jsonb_build_array({any}, {any})""",
    "part": """'{"a": 1.0}'::jsonb;; '{"b": {"c": ["x"]}}'::jsonb;; '[[3], 1]'::jsonb;; '"a"'::jsonb;; '{}'::jsonb;; '[]'::jsonb
        '1.5'::jsonb;; '["a"]'::jsonb;; '["a", "b"]'::jsonb;; '{"a": [10.0, 200], "b": 2}'::jsonb;; {jsonb}""",
    "key": "'a';; 'b';; 'c';; 0;; 1;; (-1);; i;; t",
    "path": "'{b,c}';; '{b,c,-1}';; '{1,0}';; '{}';; '{a,1}';; '{2,a}'",
    "any": "{text};; {text};; {number};; {bool};; {moment};; {json};; {jsonb};; {list}",
}.items()})


class RandomExpressions(harness.TestCase):
    def test_results_match_postgres(self):
        rng = random.Random(SEED)
        columns = {name: (type_name, rng.choices(cells, k=40)) for name, (type_name, cells) in CELLS.items()}
        expressions = sorted({GRAMMAR.generate_expression(rng, rng.choice(["text", "bool", "int", "any"]), 4) for _ in range(EXPRESSION_COUNT)})
        differences = evaluator.find_differences(expressions, columns, "America/New_York")
        self.assertFalse(differences[:1], f"{len(differences)} differ:\n" + "\n".join(differences[:40]))


class ExpressionsInProjects(harness.TestCase):
    def test_temporary_array_column_json_and_boolean_aggregates(self):
        project = self.create_project(
            """CREATE TABLE people (id int PRIMARY KEY, team text, first text, tags jsonb, colour text, adult boolean,
                                    zip char(5) CHECK (zip ~ '^[0-9]+$'));
               CREATE TABLE teams (team text PRIMARY KEY, everyone boolean, anyone boolean)""",
            {"people.csv": 'id,team,name,attributes,age,zip\n1,a,ana silva,"{""colour"": ""red""}",30,01234\n'
                           "2,a,bo,,9,99999\n3,a,cy,{oops},40,11111\n4,a,di,,40,123\n"},
            {"tables/people.ini": "[set]\n_parts = string_to_array(name, ' ')\nfirst = initcap(_parts[1])\n"
                                  "tags = to_jsonb(_parts)\ncolour = attributes ->> 'colour'\nadult = age >= 18\n",
             "tables/teams.ini": "[table]\nfrom = people\n[aggregate]\neveryone = bool_and(adult)\nanyone = bool_or(adult)\n"})
        project.run_stage_and_transform()
        self.assertEqual(project.read_processed_text("people").splitlines()[1:],
                         ['1,a,Ana,"[""ana"", ""silva""]",red,t,01234', '2,a,Bo,"[""bo""]",,f,99999'])
        self.assertEqual([(finding["line"], finding["rule"], finding["value"]) for finding in project.read_findings(action="rejected")],
                         [("4", "invalid_value", "{oops}"), ("5", "check", "123")])
        self.assertEqual(project.read_processed_text("teams"), "team,everyone,anyone\na,f,t\n")


if __name__ == "__main__":
    harness.main()
