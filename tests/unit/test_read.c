/* Realistic exports and the rows expected from each, for any thread count and chunk size. */
#include "test.h"

#include "base/memory.h"
#include "read_export.h"

#define NAMES(...) {(const char *[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)}
#define INPUT(literal) {(literal), sizeof(literal) - 1, 0}

typedef struct {
    const char *name;
    sl_text input;
    const char *rows;      /* same format as export_result.rows */
    const char *malformed; /* line numbers of malformed rows */
    const char *notes;
    uint64_t skipped_count, repaired_count;
    sl_source source;
} read_case;

static const read_case encodings[] = {
    {"BOM, CRLF, no final newline", INPUT("\xEF\xBB\xBF\"id\",\"tea\"\r\n1,Thé\r\n2,Mint"),
     "id|tea\n2,1,Thé\n3,2,Mint\n"},
    {"Windows-1252", INPUT("id;city\n1;S\xE3o Lu\xEDs\n2;\x80 5\n"), "id|city\n2,1,São Luís\n3,2,€ 5\n",
     .notes = "encoding@2"},
    {"a byte that Windows-1252 lacks", INPUT("id,a\n1,\xE9\x81\n"), "", .notes = "!unreadable@2"},
    {"one stray byte in UTF-8", INPUT("id,a\n1,é\n2,x\xE9\n3,y\n"), "id|a\n2,1,é\n4,3,y\n", "3"},
    {"a stray byte after a BOM", INPUT("\xEF\xBB\xBFid,a\n1,\xE9\n2,b\n"), "id|a\n3,2,b\n", "2"},
    {"a stray byte in the header", INPUT("id,a\xE9\n1,é\n"), "id|a\\xE9\n2,1,é\n"},
    {"overlong, surrogate, out of range, truncated",
     INPUT("\xEF\xBB\xBFk,a\n1,\xC0\xAF\n2,\xED\xA0\x80\n3,\xF4\x90\x80\x80\n4,\xE0\x80\x80\n5,\xE2\x82\n6,🍵\n"),
     "k|a\n7,6,🍵\n", "2 3 4 5 6"},
    {"UTF-8 rows joined to a Windows file", INPUT("id,a\n1,ma\xE7\xE3\n2,p\xE9\n3,São\n"),
     "id|a\n2,1,maçã\n3,2,pé\n4,3,São\n", .notes = "encoding@2", .repaired_count = 1},
    {"UTF-16 with a BOM",
     INPUT("\xFF\xFE"
           "a\0\t\0b\0\n\0\xE9\0\t\0\x3C\xD8\x75\xDF"),
     "a|b\n2,é,🍵\n"},
    {"UTF-16 without a BOM", INPUT("\0a\0,\0b\0\n\0x\0,\0\xE9\0\n"), "a|b\n2,x,é\n"},
    {"a lone surrogate",
     INPUT("\xFF\xFE"
           "a\0\n\0\x3C\xD8\n\0b\0\n\0"),
     "a\n3,b\n", "2"},
    {"a setting",
     INPUT("id;M\xECsto\n1;\xD8"
           "e\xE8\n2;\x81\n"),
     "id|Město\n2,1,Řeč\n", "3", .source.encoding = "WINDOWS-1250"},
    {"a second byte that is a delimiter", INPUT("a|b\n\x83|\x83\\|2\n"), "a|b\n2,ポソ,2\n",
     .source.encoding = "SHIFT_JIS"},
    {"Latin-1 with Windows' quotes", INPUT("a\n\x93x\x94\n"), "a\n2,“x”\n", .source.encoding = "latin1"},
    {"a BOM overrides the setting", INPUT("\xEF\xBB\xBFid\né\n"), "id\n2,é\n", .notes = "encoding@0",
     .source.encoding = "cp1252"},
    {"NUL", INPUT("id,a\n1,x\n2,y\0z\n3,w\n"), "id|a\n2,1,x\n4,3,w\n", "3"},
    {"not text", INPUT("ab\0\0\0\1cdefghij,k\nl,m\n"), "", .notes = "!unreadable@1"},
    {"mojibake", INPUT("id,PreÃ§o\n1,SÃ£o\n2,MAÇÃ\n3,NESTLÉ®\n4,nÃƒÂ©\n"),
     "id|Preço\n2,1,São\n3,2,MAÇÃ\n4,3,NESTLÉ®\n5,4,né\n", .repaired_count = 2},
    {"a repeated BOM", INPUT("\uFEFF\uFEFF\"id\",a\n1,é\n"), "id|a\n2,1,é\n"},
    {"a re-encoded BOM", INPUT("ï»¿\"id\",a\n1,SÃ£o\n"), "id|a\n2,1,São\n", .repaired_count = 1},
    {"UTF-16 appended", INPUT("id,a\n1,b\nx\0,\0y\0y\0y\0y\0y\0y\0y\0y\0y\0y\0\n"), "id|a\n2,1,b\n", "3"},
    {"DOS EOF byte", INPUT("a,b\r\n1,2\r\n\x1A"), "a|b\n2,1,2\n"},
    {"empty", INPUT(""), "", .notes = "empty@0"},
    {"blank", INPUT("\n \n,,\n"), "", .notes = "empty@0"},
};

static const read_case dialects[] = {
    {"decimal commas", INPUT("id;price\n1;1,50\n2;2,75\n"), "id|price\n2,1,\"1,50\"\n3,2,\"2,75\"\n"},
    {"a comma in every line", INPUT("item;price, net\nx;1,5\n"), "item|price, net\n2,x,\"1,5\"\n"},
    {"pipes in cells", INPUT("id,tags\n1,a|b|c\n2,d|e|f\n"), "id|tags\n2,1,a|b|c\n3,2,d|e|f\n"},
    {"tabs", INPUT("a\tb\n1, 2\t3;4\n"), "a|b\n2,\"1, 2\",3;4\n"},
    {"one column", INPUT("name\nAnn\nRoe, Jo\nBo\n"), "name\n2,Ann\n4,Bo\n", "3"},
    {"one column with a semicolon", INPUT("note\nring; wait\nleave\n"), "note\n2,ring; wait\n3,leave\n"},
    {"one column of decimals", INPUT("price\n1,50\n2\n3,75\n"), "price\n2,\"1,50\"\n3,2\n4,\"3,75\"\n"},
    {"sep=", INPUT("sep=|\na|b,c,d\n1|2,3,4\n"), "a|b,c,d\n3,1,\"2,3,4\"\n", .skipped_count = 1},
    {"sep= in a re-saved file", INPUT("\"sep=;\";\r\na;b\r\n1;2\r\n"), "a|b\n3,1,2\n", .skipped_count = 1},
    {"a setting", INPUT("a:b,c\n1:2,3\n"), "a|b,c\n2,1,\"2,3\"\n", .source.delimiter = ':'},
    {"every line end", INPUT("a,b\r1,2\n3,4\r\n5,\"x\r\ny\rz\"\r6,7"), "a|b\n2,1,2\n3,3,4\n4,5,\"x\r\ny\rz\"\n7,6,7\n"},
    {"spaces around quotes", INPUT("a, b\n1, \"x, y\"\n\"2\" , z\n"), "a| b\n2,1,\"x, y\"\n3,2, z\n"},
    {"tabs around quotes", INPUT("id,\ta\n1,\t\"x, y\"\t\n"), "id|\ta\n2,1,\"x, y\"\n"},
    {"doubled quotes", INPUT("a,b\n\"\"\"\",\"\"\n\"x \"\"y\"\"\",\"\"\",\"\"\"\n"),
     "a|b\n2,\"\"\"\",\n3,\"x \"\"y\"\"\",\"\"\",\"\"\"\n"},
    {"backslashes", INPUT("a,b\n\"24\\\"\",1\n\"x \\\"y\\\", z\",2\n\"C:\\\\\",3\n"),
     "a|b\n2,\"24\"\"\",1\n3,\"x \"\"y\"\", z\",2\n4,C:\\,3\n"},
    {"a path is no escape", INPUT("a,b\n\"C:\\\",1\n\"\\\\host\\\",2\n"), "a|b\n2,C:\\,1\n3,\\\\host\\,2\n"},
    {"whole rows in quotes", INPUT("\"id,a,n\"\n\"1,\"\"x, y\"\",2\"\n"), "id|a|n\n2,1,\"x, y\",2\n"},
    {"some rows in quotes", INPUT("id,a\n1,b\n\"2,\"\"x, y\"\"\"\n3\n"), "id|a\n2,1,b\n3,2,\"x, y\"\n", "4"},
    {"one quoted column", INPUT("\"Last,First\"\n\"Roe,Jo\"\n"), "Last,First\n2,\"Roe,Jo\"\n"},
    {"padded with semicolons", INPUT("id,a,n;;\n1,b,2;;\n2,c;d,3;\n"), "id|a|n\n2,1,b,2\n3,2,c;d,3\n"},
    {"padded with commas", INPUT("id;n,\n1;2,50\n2;3,\n"), "id|n\n2,1,\"2,50\"\n3,2,3\n"},
    {"apostrophes", INPUT("'id','a'\n'100','Roe, \"Jo\"'\n2,'O''Neil'\n3,'D\\'Arc'\n"),
     "id|a\n2,100,\"Roe, \"\"Jo\"\"\"\n3,2,O'Neil\n4,3,D'Arc\n"},
    {"wrapped numbers", INPUT("a,b\n=\"007\",'02134\n\"=\"\"08\"\"\",'98\n=A1,'tis\n'+55 11,=\"\"\n"),
     "a|b\n2,007,02134\n3,08,'98\n4,=A1,'tis\n5,+55 11,\n"},
};

static const read_case quotes[] = {
    {"inch marks", INPUT("id,a,n\n1,3\" drain,5\n2,8\",7\n"), "id|a|n\n2,1,\"3\"\" drain\",5\n3,2,\"8\"\"\",7\n"},
    {"unclosed", INPUT("id,a,n\n1,\"Drain,5\n2,b,6\n"), "id|a|n\n3,2,b,6\n", "2"},
    {"unclosed before a quoted cell", INPUT("id,a,n\n1,\"Drain,5\n2,b,6\n3,\"c\nd\",7\n"),
     "id|a|n\n3,2,b,6\n4,3,\"c\nd\",7\n", "2"},
    {"unclosed, all quoted", INPUT("\"a\",\"b\"\n\"1\",\"x\n\"2\",\"y\"\n"), "a|b\n3,2,y\n", "2"},
    {"closed in another column", INPUT("id,a,n\n1,\"Drain,5\n2,b,6\n3,c,7\"\n"), "id|a|n\n3,2,b,6\n4,3,c,\"7\"\"\"\n",
     "2"},
    {"closed by an inch mark", INPUT("id,a,n\n1,\"x,1\n2,b,2\n3,c,3\n4,d,4\n5,8\",5\n"),
     "id|a|n\n3,2,b,2\n4,3,c,3\n5,4,d,4\n6,5,\"8\"\"\",5\n", "2"},
    {"closed on the next line", INPUT("id,a,n\n1,\"Drain,5\n2,Pipe 8\",7\n3,c,9\n"),
     "id|a|n\n3,2,\"Pipe 8\"\"\",7\n4,3,c,9\n", "2"},
    {"closed two lines on", INPUT("id;a;b\n1;\"x;p\n2;y;\n3;8\";r\n"), "id|a|b\n3,2,y,\n4,3,\"8\"\"\",r\n", "2"},
    {"closed on the next line, among words", INPUT("a,b,c,d,e,f,g\nh,\"i,j,k,l,m,n\no,p\",q,r,s,t,u\n"),
     "a|b|c|d|e|f|g\n3,o,\"p\"\"\",q,r,s,t,u\n", "2"},
    {"ditto marks", INPUT("id,a,n\n1,Elbow,4\n2,\",5\n3,\",6\n4,b,7\n"), "id|a|n\n2,1,Elbow,4\n5,4,b,7\n", "3 4"},
    {"an address with numbers", INPUT("id,a,n\n1,\"Weir Row, 12\n301, Fenlow\",2\n"),
     "id|a|n\n2,1,\"Weir Row, 12\n301, Fenlow\",2\n"},
    {"a list of sizes", INPUT("id,a,b\n1,Boot,\"Sizes\n38,40,42\"\n"), "id|a|b\n2,1,Boot,\"Sizes\n38,40,42\"\n"},
    {"an address that looks like rows", INPUT("id,a,n\n1,\"4, Weir\nFlat, B\",2\n"),
     "id|a|n\n2,1,\"4, Weir\nFlat, B\",2\n"},
    {"a long row of several lines", INPUT("id,a,n\n1,\"x\ny\nz\",2,3\n2,b,4\n"), "id|a|n\n5,2,b,4\n", "2"},
    {"a quotation", INPUT("id\ta\n1\t\"Big\" Joe\n"), "id|a\n2,1,\"\"\"Big\"\" Joe\"\n"},
    {"inner quotes not doubled", INPUT("id,a\n1,\"a \"b\" c\"\n2,d\n"), "id|a\n3,2,d\n", "2"},
    {"truncated", INPUT("id,a\n1,b\n2,\"c"), "id|a\n2,1,b\n", "3"},
    {"in a title", INPUT("\"Stock\nid,a\n1,b\n"), "id|a\n3,1,b\n", .skipped_count = 1},
    {"in the header", INPUT("id,\"a\n1,b\n2,c\n"), "id|a\n2,1,b\n3,2,c\n"},
    {"in a header of another width", INPUT("id,\"a,b\n1,2\n2,3\n"), "", .notes = "!unreadable@1",
     .source.header_line = 1},
    {"undoubled, all quoted", INPUT("\"a\",\"b\"\n\"1\",\"3/4\" x, y\"\r\n\"8\"\",\"9\"\"\n\"2\",\"\"\n"),
     "a|b\n2,1,\"3/4\"\" x, y\"\n3,\"8\"\"\",\"9\"\"\"\n4,2,\n"},
    {"undoubled, with an extra cell", INPUT("\"a\",\"b\"\n\"1\",\"8\" x\",5,\"y\"\n\"2\",\"z\"\n"), "a|b\n3,2,z\n",
     "2"},
    {"apostrophes on some names", INPUT("id,'a',n\n1,'x, y',2\n2,'z',3\n"), "id|a|n\n2,1,\"x, y\",2\n3,2,z,3\n"},
    {"apostrophes on some values", INPUT("id,a,n\n1,'x, y',2\n2,O'Neil,3\n"), "id|a|n\n2,1,\"x, y\",2\n3,2,O'Neil,3\n"},
    {"apostrophes that are text", INPUT("id,a\n1,'x'\n2,y\n"), "id|a\n2,1,'x'\n3,2,y\n"},
};

static const read_case headers[] = {
    {"titles", INPUT("Stock,,\nBy Finch\n\nsku,name,n\nA,b,3\n"), "sku|name|n\n5,A,b,3\n", .skipped_count = 3},
    {"a title of labelled values", INPUT("Bank: Alder,Branch: York,Holder: Jo,\nday,memo,debit,credit\n1,a,2,3\n"),
     "day|memo|debit|credit\n3,1,a,2,3\n", .skipped_count = 1},
    {"a title with another delimiter", INPUT("Sales, March\nsku;n\nA;3\nB;4\n"), "sku|n\n3,A,3\n4,B,4\n",
     .skipped_count = 1},
    {"details", INPUT("Shop:,Finch\nRows,2\n\nsku,name,n\nA,b,3\nC,d,4\n"), "sku|name|n\n5,A,b,3\n6,C,d,4\n",
     .skipped_count = 3},
    {"details as wide as the table", INPUT("Shop,Finch\nDay,2024-01-31\n\nsku,n\nA,3\nC,4\n"), "sku|n\n5,A,3\n6,C,4\n",
     .skipped_count = 3, .source.known_names = NAMES("sku", "n")},
    {"groups above the names", INPUT("Item,,Stock,\nsku,name,n,bay\nA,b,3,c\n"), "sku|name|n|bay\n3,A,b,3,c\n",
     .skipped_count = 1},
    {"known names", INPUT("Item,Item,Stock\nSKU,Name,n\nA,b,3\n"), "SKU|Name|n\n3,A,b,3\n", .notes = "malformed@1",
     .skipped_count = 1, .source.known_names = NAMES("sku", "name")},
    {"a known name among the data", INPUT("code,kind\nA,b\nB,name\n"), "code|kind\n2,A,b\n3,B,name\n",
     .source.known_names = NAMES("sku", "name")},
    {"a title over one column", INPUT("Stock\n\nsku\nA\n"), "sku\n4,A\n", .skipped_count = 2,
     .source.known_names = NAMES("sku")},
    {"a title wider than the table", INPUT("Report,Sales,By,Jo\nid,a\n1,b\n2,c\n"), "id|a\n3,1,b\n4,2,c\n",
     .notes = "malformed@1", .skipped_count = 1},
    {"a gap under the header", INPUT("id,a,,b\n\nk,l,m,n\no,p,q,r\n"), "id|a||b\n3,k,l,m,n\n4,o,p,q,r\n",
     .skipped_count = 1},
    {"one very long row", INPUT("id,a\nk,l\n1,b,2,c,3,d,4,e\n5,f\n"), "id|a\n2,k,l\n4,5,f\n", "3"},
    {"details with labels", INPUT("Shop:,Finch,Day:,2024-01-31\nid,a,b,c\n1,x,y,z\n"), "id|a|b|c\n3,1,x,y,z\n",
     .notes = "malformed@1", .skipped_count = 1},
    {"a date before a blank line", INPUT("Exported,2024-01-31\n\nsku,n\nA,3\n"), "sku|n\n4,A,3\n", .skipped_count = 2},
    {"another delimiter further down", INPUT("id,a\n1,b\nid;a\n2;c\n3;d\n"), "id|a\n2,1,b\n", "3 4 5",
     .source.known_names = NAMES("id", "a")},
    {"years", INPUT("Sales\nregion,2023,2024\nN,1,2\n"), "region|2023|2024\n3,N,1,2\n", .skipped_count = 1},
    {"an unnamed index", INPUT(",name\na,b\nc,d\n"), "|name\n2,a,b\n3,c,d\n"},
    {"few names", INPUT("name,,,n\nAnn,1,2,3\nBo,4,5,6\n"), "name|||n\n2,Ann,1,2,3\n3,Bo,4,5,6\n"},
    {"repeated names", INPUT("a,a,,b\n1,2,3,4\n"), "a|a||b\n2,1,2,3,4\n"},
    {"a name of two lines", INPUT("id,\"unit\nprice\"\n1,2\n"), "id|unit\nprice\n3,1,2\n"},
    {"two rows", INPUT("SKU,Web,,Shop,\n,n,sum,n,sum\nA,1,2,3,4\n"),
     "SKU|Web\u2002n|Web\u2002sum|Shop\u2002n|Shop\u2002sum\n3,A,1,2,3,4\n"},
    {"two rows with repeated groups", INPUT("Sales\n\nSKU,Web,Web\nSKU,n,sum\nA,1,2\n"),
     "SKU|Web\u2002n|Web\u2002sum\n5,A,1,2\n", .skipped_count = 2},
    {"two rows under years", INPUT(",2023,,2024,\nSKU,n,sum,n,sum\nA,1,2,3,4\n"),
     "SKU|2023\u2002n|2023\u2002sum|2024\u2002n|2024\u2002sum\n3,A,1,2,3,4\n"},
    {"two rows are set", INPUT("a,b\nc,d\ne,f\n"), "a\u2002c|b\u2002d\n3,e,f\n", .source.header_line = 1,
     .source.header_last_line = 2},
    {"text under an unnamed column", INPUT("a,b,\nc,d,e\nf,g,h\n"), "a|b|\n2,c,d,e\n3,f,g,h\n"},
    {"data above the header", INPUT("1,x\n2,y\nid,a\n3,z\n"), "", .notes = "!unreadable@1",
     .source.known_names = NAMES("id", "a")},
    {"a title like the last row", INPUT("In,,,,9\nid,a,b,c,n\n1,x,y,z,2\nOut,,,,7\n"),
     "id|a|b|c|n\n3,1,x,y,z,2\n4,Out,,,,7\n", .skipped_count = 1},
    {"text data above the header", INPUT("b,c\nd,e\nf,g\nid,a\nh,i\n"), "", .notes = "!unreadable@1",
     .source.known_names = NAMES("id", "a")},
    {"adjacent titles and no rows", INPUT("Stock\nBy Finch\nid,name\n"), "id|name\n", .skipped_count = 2},
    {"no rows", INPUT("id,name"), "id|name\n"},
    {"a title and no rows", INPUT("Stock\n\nid,name\n"), "id|name\n", .skipped_count = 2},
    {"a line is set", INPUT("a,\"b\nc,d\n1,2\n"), "c|d\n3,1,2\n", .skipped_count = 1, .source.header_line = 2},
    {"a line past the end", INPUT("a,b\n1,2\n"), "", .notes = "!unreadable@0", .source.header_line = 9},
    {"names are set", INPUT("1;x\n2\n3;\n"), "id|a\n1,1,x\n3,3,\n", "2", .source.header_names = NAMES("id", "a")},
    {"names are set and there", INPUT("ID,A\n1,x\n"), "id|a\n2,1,x\n", .skipped_count = 1,
     .source.header_names = NAMES("id", "a")},
};

static const read_case rows[] = {
    {"blanks and repeats", INPUT("a,b\n1,2\n\n \n,\n\"\",\xC2\xA0\na,b\n\xEF\xBB\xBF\"A\",\"B\"\n3,4\n,,,\n"),
     "a|b\n2,1,2\n9,3,4\n", .skipped_count = 7},
    {"a value like a lone header", INPUT("state\nState\nstate\n"), "state\n2,State\n", .skipped_count = 1},
    {"separator lines", INPUT("+---+\nid|a\n---|---\n1|b\n-|-\n====\n"), "id|a\n4,1,b\n5,-,-\n", .skipped_count = 3},
    {"sep= again", INPUT("sep=;\nid;a\n1;b\nsep=;\nid;a\n2;c\n"), "id|a\n3,1,b\n6,2,c\n", .skipped_count = 3},
    {"the header in another order", INPUT("id,name,city\n1,a,b\nid,city,name\n2,c,d\n"), "", .notes = "!unreadable@3"},
    {"letters in another order", INPUT("a,b\nb,a\n"), "a|b\n2,b,a\n"},
    {"uneven row widths", INPUT("a,b,c\n1,2,3\n4,5\n6,7,8,9\n1,2,3,\n4,5,6\n"), "a|b|c\n2,1,2,3\n6,4,5,6\n", "3 4 5"},
    {"all too long", INPUT("id,name\n1,a,b\n2,c,d\n"), "id|name\n", "2 3"},
    {"padded rows", INPUT("a,b\n1,x,\n2,y,\n3,z,w\n4,v\n5,u,\n"), "a|b\n2,1,x\n3,2,y\n5,4,v\n6,5,u\n", "4"},
    {"a padded header", INPUT("a,b,\n1,x\n2,\n"), "a|b\n2,1,x\n3,2,\n"},
    {"overflow", INPUT("id,name,bay\n1,a,b,c,X\n2,d,e,\n3,f,Y\n"),
     "id|name|bay\n2,1,\"a,b,c\",X\n3,2,\"d,e\",\n4,3,f,Y\n", .source.overflow = "Name"},
    {"short rows padded",
     INPUT("id,name,born,died\n1,a\n2,\"b,c\",1950\n3,d,1900,1980\n4,e,1,2,3\n5,f\nPrinted today\n"),
     "id|name|born|died\n2,1,a,,\n3,2,\"b,c\",1950,\n4,3,d,1900,1980\n6,5,f,,\n", "5 7",
     .source.short_rows = SL_SHORT_ROWS_PAD},
    {"all rows short", INPUT("id;name;note\n1;a\n2;b\n"), "id|name|note\n2,1,a,\n3,2,b,\n",
     .source.short_rows = SL_SHORT_ROWS_PAD},
    {"totals", INPUT("a,b,n\nx,y,1\nTotal geral:,,R$ 1.00\n\n"), "a|b|n\n2,x,y,1\n", .notes = "totals@3",
     .skipped_count = 2},
    {"short totals", INPUT("a,b,n\nx,y,1\nTOTAL,1\n"), "a|b|n\n2,x,y,1\n", .notes = "totals@3", .skipped_count = 1},
    {"totals and a footnote", INPUT("a,b,n\nx,y,1\n,Subtotal,1\nGrand total,,1\nPrinted today\n"), "a|b|n\n2,x,y,1\n",
     .notes = "totals@3 totals@4 skipped@5", .skipped_count = 3},
    {"totals in the middle", INPUT("a,n\nTotal,1\nx,2\n"), "a|n\n2,Total,1\n3,x,2\n", .notes = "totals@2"},
    {"totals in Russian", INPUT("a,n\nx,1\ny,2\nИтого:,3\n"), "a|n\n2,x,1\n3,y,2\n", .notes = "totals@4",
     .skipped_count = 1},
    {"totals in Japanese", INPUT("a,n\nx,1\ny,2\n合計,3\n"), "a|n\n2,x,1\n3,y,2\n", .notes = "totals@4",
     .skipped_count = 1},
    {"totals in Polish", INPUT("a,n\nx,1\ny,2\nRAZEM,3\n"), "a|n\n2,x,1\n3,y,2\n", .notes = "totals@4",
     .skipped_count = 1},
    {"an unlabelled sum", INPUT("a,n,m\nx,1,\"1,000.5\"\ny,2,(0.25)\n,3,\"1,000.25\"\n"),
     "a|n|m\n2,x,1,\"1,000.5\"\n3,y,2,(0.25)\n", .notes = "totals@4", .skipped_count = 1},
    {"an unlabelled number", INPUT("a,n\nx,100\ny,200\n,301\n"), "a|n\n2,x,100\n3,y,200\n4,,301\n"},
    {"a coincidental sum", INPUT("a,n\nx,1\ny,2\n,3\n"), "a|n\n2,x,1\n3,y,2\n4,,3\n"},
    {"a sum before the end", INPUT("a,n\nx,100\ny,200\n,300\nz,0\n"), "a|n\n2,x,100\n3,y,200\n4,,300\n5,z,0\n"},
    {"totals that add up", INPUT("a,n\nx,1\ny,2\nTotal for March,3\n"), "a|n\n2,x,1\n3,y,2\n", .notes = "totals@4",
     .skipped_count = 1},
    {"totals with a currency", INPUT("a,c,n\nx,BRL,1\ny,BRL,2\nTotal,BRL,3\n"), "a|c|n\n2,x,BRL,1\n3,y,BRL,2\n",
     .notes = "totals@4", .skipped_count = 1},
    {"notes under totals", INPUT("a,n\nx,1\nTotal,1\nAverage,1\nPrinted today,\n"), "a|n\n2,x,1\n",
     .notes = "totals@3 skipped@4 skipped@5", .skipped_count = 3},
    {"a label among the sums", INPUT("a,n,b,m\nx,1,y,10\nz,2,y,20\n,3,Total:,30.0\n"),
     "a|n|b|m\n2,x,1,y,10\n3,z,2,y,20\n", .notes = "totals@4", .skipped_count = 1},
    {"an asterisk label", INPUT("a,b,n\n,x,1\n,y,2\n*,--,3\n"), "a|b|n\n2,,x,1\n3,,y,2\n", .notes = "totals@4",
     .skipped_count = 1},
    {"a rating", INPUT("a,n\nGood,1\nAverage,2\n"), "a|n\n2,Good,1\n3,Average,2\n"},
    {"a product that adds up", INPUT("a,b,n\nx,y,1\nz,y,2\nTotal Shine,car,3\n"),
     "a|b|n\n2,x,y,1\n3,z,y,2\n4,Total Shine,car,3\n"},
    {"a product", INPUT("a,b,n\nx,y,1\nTotal Shine,,8\n"), "a|b|n\n2,x,y,1\n3,Total Shine,,8\n"},
    {"a brand", INPUT("a,b,n\nx,y,1\nTotal,5W30,8\n"), "a|b|n\n2,x,y,1\n3,Total,5W30,8\n"},
    {"a category", INPUT("a,n\nTotal,1\nTotal,2\nTotal,3\nTotal,4\n"),
     "a|n\n2,Total,1\n3,Total,2\n4,Total,3\n5,Total,4\n", .notes = "totals@2"},
};

/* Returns the line numbers of the malformed rows. Only a row's raw text can contain a newline, and in these cases no
 * digit follows such a newline. */
static const char *format_malformed_lines(export_result *result) {
    sl_names lines = {};
    for (const char *cursor = sl_buffer_to_string(&result->malformed); *cursor; cursor = strchr(cursor, '\n') + 1) {
        const long line = strtol(cursor, nullptr, 10);
        if (line) sl_names_add(&lines, sl_arena_printf(&result->arena, "%ld", line), &result->arena);
    }
    return sl_names_join(lines, " ", &result->arena);
}

static bool check_case(const read_case *c) {
    sl_source source = c->source;
    source.file = "shop.ini";
    export_result actual = read_export(c->input, (sl_read_options){&source, .disable_fast_path = true});
    bool ok = strcmp(sl_buffer_to_string(&actual.rows), c->rows) == 0 &&
              strcmp(format_malformed_lines(&actual), c->malformed ? c->malformed : "") == 0 &&
              strcmp(sl_buffer_to_string(&actual.notes), c->notes ? c->notes : "") == 0 &&
              actual.entry.skipped_row_count == c->skipped_count &&
              actual.entry.repaired_cell_count == c->repaired_count;
    if (!ok)
        print_error("%s:\n%s%snotes \"%s\", %d skipped, %d repaired\n", c->name, sl_buffer_to_string(&actual.rows),
                    sl_buffer_to_string(&actual.malformed), sl_buffer_to_string(&actual.notes),
                    (int)actual.entry.skipped_row_count, (int)actual.entry.repaired_cell_count);
    for (size_t chunk_size = 1; ok && chunk_size < 24; chunk_size += 1 + chunk_size / 4) {
        export_result chunked = read_export(c->input, (sl_read_options){&source, 1 + chunk_size % 3, chunk_size});
        ok = are_results_equal(&actual, &chunked);
        if (!ok) print_error("%s: differs with chunks of %zu bytes\n", c->name, chunk_size);
        free_result(&chunked);
    }
    free_result(&actual);
    return ok;
}

#define TABLE_TEST(table)                                                                       \
    static void test_##table(void **state) {                                                    \
        size_t failure_count = 0;                                                               \
        for (size_t i = 0; i < SL_COUNT(table); i++) failure_count += !check_case(&(table)[i]); \
        assert_int_equal(failure_count, 0);                                                     \
    }

TABLE_TEST(encodings)
TABLE_TEST(dialects)
TABLE_TEST(quotes)
TABLE_TEST(headers)
TABLE_TEST(rows)

static void append_repeated(sl_buffer *out, const char *text, size_t count) {
    while (count--) sl_buffer_add_string(out, text);
}

/* The bytes that determine the encoding or quoting are at the end of a large file. */
static void test_detection_uses_end_of_file(void **state) {
    static const struct {
        const char *name, *first, *repeated, *last, *encoding, *suffix, *notes;
        uint64_t malformed_count;
    } cases[] = {
        {"Windows-1252", "", "1,abc\n", "2,p\xE3o\n", "WINDOWS-1252", ",2,pão\n", "encoding@20002", 0},
        {"a stray byte", "1,é\n1,é\n", "1,abc\n", "2,\xE3\n3,x\n", "UTF-8", ",3,x\n", "", 1},
        {"UTF-8 after a stray byte", "1,\xE3\n", "1,abc\n", "2,pão\n3,pé\n", "UTF-8", ",3,pé\n", "", 1},
        {"a backslash", "", "1,abc\n", "2,\"a \\\"b\\\"\"\n", "UTF-8", ",2,\"a \"\"b\"\"\"\n", "", 0},
        {"an unclosed quote", "1,\"a\n", "1,abc\n", "2,b\n", "UTF-8", "20003,2,b\n", "", 1},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_buffer input = {};
        sl_buffer_printf(&input, "id,a\n%s", cases[i].first);
        append_repeated(&input, cases[i].repeated, 20000);
        sl_buffer_add_string(&input, cases[i].last);
        export_result actual = read_export(sl_buffer_to_text(&input), (sl_read_options){nullptr, 3, 5000});
        const char *suffix = sl_buffer_to_string(&actual.rows) + actual.rows.len - strlen(cases[i].suffix);
        if (strcmp(actual.entry.encoding, cases[i].encoding) != 0 || strcmp(suffix, cases[i].suffix) != 0 ||
            strcmp(sl_buffer_to_string(&actual.notes), cases[i].notes) != 0 ||
            actual.entry.malformed_file.row_count != cases[i].malformed_count)
            fail_msg("%s: %s, ends with %s, notes %s", cases[i].name, actual.entry.encoding, suffix, actual.notes.data);
        free_result(&actual);
        sl_buffer_free(&input);
    }
}

static void test_row_width_majority_covers_entire_file(void **state) {
    for (int padded_first = 0; padded_first < 2; padded_first++) {
        sl_buffer input = {};
        sl_buffer_add_string(&input, "id,a\n");
        append_repeated(&input, padded_first ? "1,x,\n" : "1,x\n", 200);
        append_repeated(&input, padded_first ? "1,x\n" : "1,x,\n", 300);
        export_result actual = read_export(sl_buffer_to_text(&input), (sl_read_options){});
        assert_int_equal(actual.entry.malformed_file.row_count, padded_first ? 200 : 0);
        assert_int_equal(actual.entry.rows_file.row_count, padded_first ? 300 : 500);
        free_result(&actual);
        sl_buffer_free(&input);
    }
}

static void test_malformed_row_is_stored_escaped(void **state) {
    export_result actual = read_export(SL_TEXT("id,a\r\n1,é\xE9\0\r\n2,\"b\",c\r\n3,d\r\n"), (sl_read_options){});
    assert_string_equal(sl_buffer_to_string(&actual.malformed),
                        "2,the row holds a byte that is not valid in UTF-8,\"1,é\\xE9\\x00\"\n"
                        "3,\"the row has 3 cells, but the header has 2\",\"2,\"\"b\"\",c\"\n");
    free_result(&actual);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_encodings),
        cmocka_unit_test(test_dialects),
        cmocka_unit_test(test_quotes),
        cmocka_unit_test(test_headers),
        cmocka_unit_test(test_rows),
        cmocka_unit_test(test_detection_uses_end_of_file),
        cmocka_unit_test(test_row_width_majority_covers_entire_file),
        cmocka_unit_test(test_malformed_row_is_stored_escaped),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
