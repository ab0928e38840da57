"""load creates the same schema as psql, from DDL scripts and from pg_dump output."""

import re
import tomllib

import harness
from load_helpers import dump_schema

FULL_DDL = (harness.ROOT / "tests/e2e/ddl/everything.sql").read_text()
EXPORTS = {"buyers.csv": "id,email,code,score\n1,a@example.com,01310,5\n2,b@example.com,x,5\n3,c@example.com,1,11\n",
           "visits.csv": "day,buyer,units\n2024-05-01,1,2\n2030-01-01,1,1\n2024-05-01,9,1\n",
           "orders.csv": "id,number,buyer,state,units\n1,1,1,paid,3\n2,2,1,draft,1\n3,3,1,open,4\n"}


def split_statements(script):
    return sorted(re.sub(r"^(--|\\).*\n", "", script, flags=re.M).replace("\n", " ").split("; "), key=str.split)


class Schemas(harness.TestCase):
    def dump_reference_schema(self):
        database = self.create_database()
        harness.run_psql(database, FULL_DDL)
        return dump_schema(database)

    def test_script_and_dump_produce_same_schema_as_psql_and_same_rows(self):
        reference = self.dump_reference_schema()
        for name, ddl in ("script", FULL_DDL), ("dump", reference):
            with self.subTest(name):
                project = self.create_project(ddl, EXPORTS, postgres=True)
                project.run_programs()
                self.assertEqual([statement.split() for statement in split_statements(dump_schema(project.database))],
                                 [statement.split() for statement in split_statements(reference)])
                self.assertEqual([project.query_value(f"SELECT count(*) FROM {table}") for table in ("buyers", "visits", "shop.orders")],
                                 ["1", "2", "1"])

    def test_ddl_and_config_of_valid_reference_cases_are_accepted(self):
        for file in harness.get_shared_path("cases").glob("*.toml"):
            for case in tomllib.loads(file.read_text())["case"]:
                project = self.create_project(case["ddl"], config=case.get("config"))
                for step in case["step"]:
                    project.write_file("ddl.sql", step.get("ddl", project.read_file("ddl.sql")))
                    for name, text in step.get("config", {}).items():
                        project.write_config(name, text)
                    if "2" not in str(step.get("exit")):
                        with self.subTest(case["name"]):
                            project.run_program("stage")


if __name__ == "__main__":
    harness.main()
