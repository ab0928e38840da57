"""End-to-end tests of code pages, the rows of and above the header, and following their hints."""

import json
import re

import harness

WESTERN = {
    "Portuguese": "Ação;São Paulo;maçã;você;Nº 5;1ª via;CONCEIÇÃO;informações;às 10h;12 m²;pão-de-açúcar;experiência;mãe",
    "German": "Größe;Müller;Übergabe;weiß;„Kännchen“;Straße;5 €;20 °C;ÄNDERUNG;Maßstäbe;10 µm;Marke®",
    "French": "Crème brûlée;cœur;l’été;à côté;où;Noël;« déjà »;pièce;créée;août;N° 4;Île;très;modèle;pêche;Genève",
    "Spanish": "España;¿Qué?;¡Sí!;niño;pingüino;2º piso;CAÑÓN;dirección;Mª José",
    "English": "Sales £m;Price£;£5;½ inch;it’s;café",
    "Italian": "città;perché;caffè;più;così;però;è",
    "Danish": "Søren;Ærø;blåbær;København;grøn;Århus;træ",
    "Finnish": "Hämeenlinna;pääsy;Jyväskylä;yö;määrä;Växjö;Skåne",
    "Icelandic": "Þórður;Reykjavík;Hafnarfjörður;þýðing;Guðrún",
}
SUGGESTED = [
    ("cp1251", "Чайник белый;Кружка большая;Доставка по городу"),
    ("koi8-r", "Чайник белый;Кружка большая;Доставка по городу"),
    ("cp866", "Чайник белый;Кружка большая;Доставка по городу"),
    ("cp1253", "Καφετιέρα λευκή;Κούπα μεγάλη;Παράδοση στην πόλη"),
    ("cp1250", "Čajová konvice bílá;Hrnek velký;Příliš žluťoučký kůň;Doručení po městě"),
    ("cp1250", "Czajnik biały;Kubek duży;Łódź;Wysyłka pocztą;Książka;Gdańsk"),
    ("cp1254", "Çaydanlık beyaz;Büyük kupa;Şehir içi teslimat;Yoğurt;Kırmızı ayakkabı"),
    ("cp932", "白いやかん;大きなマグカップ;市内への配送です"),
    ("gbk", "白色的水壶;大号的杯子;我们在市内送货"),
    ("cp949", "하얀 주전자;커다란 머그잔;시내 배송입니다"),
    ("cp850", "Kännchen weiß;Schüssel grün"),
    ("cp850", "São Paulo;Ação;Café"),
]
SHORT = [("cp1251", "Да"), ("cp1250", "Dvořák"), ("cp1250", "Győr"), ("cp1250", "Bucureşti"), ("cp1250", "Petrović"),
         ("cp1254", "Aydın"), ("cp932", "東京"), ("big5", "台北市"), ("cp437", "Köln"), ("cp850", "España")]


def format_export(cells):
    return "id;name\n" + "".join(f"{index};{cell}\n" for index, cell in enumerate(cells.split(";")))


class ExportTestCase(harness.TestCase):
    def create_export(self, content, columns="id integer PRIMARY KEY, name text"):
        project = harness.Project(self.create_temp_directory())
        project.write_file("ddl.sql", f"CREATE TABLE parts ({columns});")
        project.write_export("parts.csv", content)
        return project

    def print_export(self, content, expected_exit_code):
        path = self.create_temp_directory() / "export.csv"
        path.write_bytes(content)
        return harness.run_command(harness.BIN / "stage", "--print", "-v", path, expected_exit_code=expected_exit_code)

    def follow_hint(self, project):
        hint = re.search(r'add "(\w+ = [\w-]+)"', project.run_program("stage", expected_exit_code=1).stderr)
        self.assertIsNotNone(hint)
        project.write_config("sources/parts.ini", f"[source]\n{hint[1]}\n")

    def read_rows(self, project):
        project.run_programs(programs=("stage", "transform"))
        return harness.parse_csv(project.read_file("data/processed/parts.csv"))[1:]


class Encodings(ExportTestCase):
    def test_western_text_is_read(self):
        for language, cells in WESTERN.items():
            with self.subTest(language):
                text = format_export(cells)
                self.assertEqual(self.print_export(text.encode("cp1252"), 0).stdout, text.replace(";", ","))

    def test_hint_gives_original_text(self):
        for encoding, cells in SUGGESTED:
            with self.subTest(encoding=encoding, cells=cells):
                project = self.create_export(format_export(cells).encode(encoding))
                self.follow_hint(project)
                self.assertEqual([row[1] for row in self.read_rows(project)], cells.split(";"))

    def test_single_word_holds_file(self):
        for encoding, cells in SHORT:
            with self.subTest(cells):
                self.assertIn("encoding", self.print_export(format_export(cells).encode(encoding), 1).stderr)

    def test_words_after_first_block_are_checked(self):
        self.print_export(("id;name\n1;a – b\n" + "2;c\n" * 40000 + "3;Чайник\n").encode("cp1251"), 1)


class Headers(ExportTestCase):
    def test_two_row_header_answers_to_joined_and_unique_names(self):
        export = "SKU,Online,,Store,\n,Units,Revenue,Units,Returns\nA,1,2,3,4\n"
        project = self.create_export(export, "sku text, store_units integer, revenue integer")
        self.assertEqual(self.read_rows(project), [["A", "3", "2"]])
        self.create_export(export, "sku text, units integer").run_programs(programs=("stage", "transform"), expected_exit_code=1)

    def test_two_row_header_is_joined_without_a_span_and_skipped_when_repeated(self):
        header = ",Online,Store\nsku,Units,Units\n"
        project = self.create_export(f"{header}A,1,2\n{header}B,3,4\n", "sku text, online_units integer, store_units integer")
        self.assertEqual((self.read_rows(project), project.read_findings()), ([["A", "1", "2"], ["B", "3", "4"]], []))

    def test_total_in_minified_json_gets_a_warning(self):
        export = '[{"name":"A","amount":1.5},{"name":"B","amount":2.25},{"name":"Total","amount":3.75}]'
        project = self.create_project("CREATE TABLE t (name text, amount numeric);", {"t.json": export})
        project.run_stage_and_transform()
        self.assertEqual([finding["rule"] for finding in project.read_findings()], ["totals"])

    def test_header_range(self):
        project = self.create_export("Part,Part\nid,name\n1,Nut\n", "part_id integer, name text")
        project.write_config("sources/parts.ini", "[source]\nheader = 1-2\n")
        self.assertEqual(self.read_rows(project), [["1", "Nut"]])
        project.write_config("sources/parts.ini", "[source]\nheader = 2-1\n")
        project.run_program("stage", expected_exit_code=2)

    def test_hint_for_data_above_header(self):
        project = self.create_export("1,Hinge\n2,Bolt\nid,name\n4,Rivet\n")
        self.follow_hint(project)
        self.assertEqual(self.read_rows(project), [["4", "Rivet"]])

    def test_name_over_63_bytes(self):
        name = "quantity_available_in_the_distribution_centre_of_the_metropolitan_region"
        project = self.create_export(f"id,{name.replace('_', ' ').title()}\n1,5\n", f"id integer, {name} integer")
        self.assertEqual(self.read_rows(project), [["1", "5"]])

    def test_titles_are_stored_by_line(self):
        for setting in "", "header = 5":
            with self.subTest(setting):
                project = self.create_export("Stock\r\n\r\nShop: Finch\r\n\r\nid,name\r\n1,Nut\r\n")
                project.write_config("sources/parts.ini", f"[source]\n{setting}\n")
                project.run_program("stage")
                titles = re.search(r'"titles": ?(\[.*?\])', project.read_file("data/staging/manifest.json"))
                self.assertEqual(json.loads(titles[1]), ["Stock", "", "Shop: Finch"])


if __name__ == "__main__":
    harness.main()
