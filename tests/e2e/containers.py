"""Builds ZIP archives and XLSX workbooks in memory."""

import datetime
import io
import zipfile

STYLES = ('<styleSheet><numFmts><numFmt numFmtId="164" formatCode="00000"/></numFmts>'
          '<cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="164"/></cellXfs></styleSheet>')


def build_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def format_cell_xml(value):
    """Returns the XML of a cell. A string `value` that starts with <c is returned unchanged."""
    if isinstance(value, bool):
        return f'<c t="b"><v>{value:d}</v></c>'
    if isinstance(value, datetime.date):
        return f'<c s="1"><v>{(value - datetime.date(1899, 12, 30)).days}</v></c>'
    if isinstance(value, str):
        return value if value.startswith("<c") else f'<c t="inlineStr"><is><t>{value}</t></is></c>'
    return f"<c><v>{value!r}</v></c>"


def build_workbook(strings="", **sheets):
    """Returns an XLSX file. Each value of `sheets` is a list of rows or their XML; `strings` is shared-string XML."""
    parts = {"xl/styles.xml": STYLES, "xl/sharedStrings.xml": f"<sst>{strings}</sst>"}
    for name, rows in sheets.items():
        xml = rows if isinstance(rows, str) else "".join(f"<row>{''.join(map(format_cell_xml, row))}</row>" for row in rows)
        parts[f"xl/worksheets/{name}.xml"] = f"<worksheet><sheetData>{xml}</sheetData></worksheet>"
    sheet_elements = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
    relationships = "".join(f'<Relationship Id="{name}" Type="x/worksheet" Target="worksheets/{name}.xml"/>' for name in sheets)
    return build_zip(parts | {"xl/workbook.xml": f'<workbook xmlns:r="r"><sheets>{sheet_elements}</sheets></workbook>',
                              "xl/_rels/workbook.xml.rels": f"<Relationships>{relationships}</Relationships>"})
