#include "page/page.h"

#include <errno.h>

#include "base/file.h"
#include "base/memory.h"

#define STATUS_START "<script id=\"run-status\" type=\"application/json\">"

static const unsigned char head[] = {
#embed "head.html"
};
static const unsigned char style[] = {
#embed "style.css"
};
static const unsigned char body[] = {
#embed "body.html"
};
/* The files share one scope, and main.js calls the others. */
static const unsigned char script[] = {
#embed "report.js" suffix(, )
#embed "dom.js" suffix(, )
#embed "tables.js" suffix(, )
#embed "tasks.js" suffix(, )
#embed "verdict.js" suffix(, )
#embed "search.js" suffix(, )
#embed "filters.js" suffix(, )
#embed "findings.js" suffix(, )
#embed "corrections.js" suffix(, )
#embed "correction_editor.js" suffix(, )
#embed "parents.js" suffix(, )
#embed "files.js" suffix(, )
#embed "main.js"
};

/* Without a "<", no value can end the script element or open a comment in it. */
static int add_script_text(const char *json, size_t len, void *html) {
    const char *const end = json + len;
    for (const char *bracket; (bracket = memchr(json, '<', (size_t)(end - json))); json = bracket + 1) {
        sl_buffer_add(html, json, (size_t)(bracket - json));
        sl_buffer_add_string(html, "\\u003c");
    }
    sl_buffer_add(html, json, (size_t)(end - json));
    return 0;
}

static bool add_json(sl_buffer *html, const json_t *json, sl_error *err) {
    return json_dump_callback(json, add_script_text, html, JSON_COMPACT | JSON_ENCODE_ANY) == 0 ||
           sl_fail(err, SL_BAD_ENVIRONMENT, "cannot encode the data of %s as JSON", SL_HTML_REPORT_FILE);
}

static bool add_status(sl_buffer *html, sl_error *err) {
    json_t *status = json_load_file(SL_STATUS_FILE, 0, nullptr);
    const bool ok = add_json(html, status ? status : json_null(), err);
    json_decref(status);
    return ok;
}

static bool add_page(sl_buffer *html, const json_t *report, sl_text examples, sl_error *err) {
    sl_buffer_add(html, head, sizeof head);
    sl_buffer_add_string(html, "<style>\n");
    sl_buffer_add(html, style, sizeof style);
    sl_buffer_add_string(html, "</style>\n</head>\n<body>\n");
    sl_buffer_add(html, body, sizeof body);
    sl_buffer_add_string(html, STATUS_START);
    if (!add_status(html, err)) return false;
    sl_buffer_add_string(html, "</script>\n<script id=\"data\" type=\"application/json\">");
    if (!add_json(html, report, err)) return false;
    sl_buffer_add_string(html, "</script>\n<script id=\"examples\" type=\"application/json\">");
    add_script_text(examples.data, examples.len, html);
    sl_buffer_add_string(html, "</script>\n<script>\n\"use strict\";\n");
    sl_buffer_add(html, script, sizeof script);
    sl_buffer_add_string(html, "</script>\n</body>\n</html>\n");
    return true;
}

/* Sets *before and *after to the parts of `html` around its status. Returns false if it has no status element. */
static bool split_at_status(sl_text html, sl_text *before, sl_text *after) {
    const char *const end = html.data + html.len;
    const char *status = memmem(html.data, html.len, STATUS_START, strlen(STATUS_START));
    if (!status) return false;
    status += strlen(STATUS_START);
    const char *status_end = memchr(status, '<', (size_t)(end - status));
    if (!status_end) return false;
    *before = sl_make_text(html.data, (size_t)(status - html.data));
    *after = sl_make_text(status_end, (size_t)(end - status_end));
    return true;
}

static bool read_page(sl_buffer *html, sl_error *err) {
    return sl_read_file(SL_HTML_REPORT_FILE, 1024 * SL_MIB, html, err);
}

bool sl_page_write(const json_t *report, sl_text examples, sl_output *output, sl_error *err) {
    sl_buffer html = {};
    const bool ok = add_page(&html, report, examples, err) && sl_output_write(output, html.data, html.len, err);
    sl_buffer_free(&html);
    return ok;
}

bool sl_page_update_status(sl_error *err) {
    sl_buffer old_html = {}, html = {};
    sl_text before, after;
    sl_error read_error = {};
    bool ok = read_page(&old_html, &read_error) || errno == ENOENT;
    if (!ok) {
        *err = read_error;
    } else if (split_at_status(sl_buffer_to_text(&old_html), &before, &after)) {
        sl_buffer_add_text(&html, before);
        ok = add_status(&html, err);
        sl_buffer_add_text(&html, after);
    } else {
        ok = add_page(&html, json_null(), SL_TEXT("[]"), err);
    }
    ok = ok && sl_replace_file(SL_HTML_REPORT_FILE, html.data, html.len, err);
    sl_buffer_free(&old_html);
    sl_buffer_free(&html);
    return ok;
}

sl_digest sl_page_digest_report(void) {
    sl_buffer html = {};
    sl_error unused = {};
    sl_text before, after;
    sl_digest digest = {};
    if (read_page(&html, &unused) && split_at_status(sl_buffer_to_text(&html), &before, &after))
        digest = sl_digest_combine(sl_compute_digest(before.data, before.len), after.data, after.len);
    sl_buffer_free(&html);
    return digest;
}
