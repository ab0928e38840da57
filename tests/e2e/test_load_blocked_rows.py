"""A row that needs the UNIQUE value of a stale row that must stay is left out until the value is free."""

import harness
from load_helpers import query_lines, run_pipeline

CONFIG = {"pipeline.ini": "[pipeline]\nmode = snapshot\n", "tables/teams.ini": "[table]\ndelete = no\n"}


class BlockedRows(harness.TestCase):
    def run_partial_load(self, project, exports):
        for name, content in exports.items():
            project.write_export(name, content)
        project.run_stage_and_transform()
        return project.run_program("load", expected_exit_code=1).stderr

    @harness.for_each_warehouse
    def test_blocked_rows_and_their_dependents_load_once_the_value_is_free(self, postgres):
        project = self.create_project("""CREATE TABLE teams (id int PRIMARY KEY, name text NOT NULL UNIQUE, parent int REFERENCES teams);
                                         CREATE TABLE goals (team int REFERENCES teams);""", config=CONFIG, postgres=postgres)
        run_pipeline(project, {"teams.csv": "id,name,parent\n1,a,\n2,b,\n3,c,\n", "goals.csv": "team\n3\n"})
        # 1 is stale. 2 needs its name, 4 needs that of 2, and 5 refers to 4.
        exports = {"teams.csv": "id,name,parent\n2,a,\n3,x,\n4,b,\n5,e,4\n6,c,\n", "goals.csv": "team\n5\n5\n6\n"}
        for _ in range(2):
            self.assertRegex(self.run_partial_load(project, exports),
                             r'(?s)"teams": left out 3 .*\(id\)=\(2\).*UNIQUE.*"goals": left out 2 .*refers to')
            self.assertEqual(query_lines(project, "SELECT id, name FROM teams ORDER BY 1"), ["1 a", "2 b", "3 x", "6 c"])
            self.assertEqual(query_lines(project, "SELECT * FROM goals"), ["6"])
        project.run_program("load", "--prune")
        self.assertEqual(query_lines(project, "SELECT id, name FROM teams ORDER BY 1"), ["2 a", "3 x", "4 b", "5 e", "6 c"])
        self.assertEqual(query_lines(project, "SELECT * FROM goals ORDER BY 1"), ["5", "5", "6"])
        self.assertEqual([table["sent"] for table in run_pipeline(project).values()], [0, 0])

    @harness.for_each_warehouse
    def test_row_that_looks_up_a_blocked_row_is_left_out(self, postgres):
        project = self.create_project("""CREATE TABLE teams (id serial PRIMARY KEY, code text NOT NULL UNIQUE, name text UNIQUE);
                                         CREATE TABLE goals (n int PRIMARY KEY, team int REFERENCES teams);""", postgres=postgres,
                                      config=CONFIG | {"tables/goals.ini": "[set]\nteam = lookup(teams.id, code => code)\n"})
        run_pipeline(project, {"teams.csv": "code,name\nA,a\n", "goals.csv": "n,code\n1,A\n"})
        self.run_partial_load(project, {"teams.csv": "code,name\nB,a\nC,c\n", "goals.csv": "n,code\n2,B\n3,C\n"})
        sql = "SELECT n, code FROM goals LEFT JOIN teams ON id = team ORDER BY 1"
        self.assertEqual(query_lines(project, sql), ["3 C"])
        project.run_program("load", "--prune")
        self.assertEqual(query_lines(project, sql), ["2 B", "3 C"])


if __name__ == "__main__":
    harness.main()
