#!/usr/bin/env node
// Writes lib/types/locale_tables.c to standard output. Needs Node.js 26, whose Intl has the CLDR data, and the Debian
// packages locales and iso-codes.
import { readFileSync } from "node:fs";

// Thai is absent because its dates count years from another epoch.
const SYSTEM_LOCALES = `ar_EG ar_JO bg_BG bs_BA ca_ES cs_CZ da_DK de_AT de_CH de_DE el_GR en_GB en_US es_AR es_ES es_MX
  es_PE et_EE fi_FI fil_PH fr_CA fr_FR he_IL hi_IN hr_HR hu_HU id_ID is_IS it_IT ja_JP ko_KR lt_LT lv_LV ms_MY nb_NO nl_NL
  pl_PL pt_BR pt_PT ro_RO ru_RU sk_SK sl_SI sr_RS sv_SE tr_TR uk_UA vi_VN zh_CN zh_TW`.split(/\s+/);
const LOCALES = [...SYSTEM_LOCALES.map((name) => name.replace("_", "-")), "sr-Latn"];
const CURRENCY_LOCALES = [...LOCALES, "en-AU", "en-CA", "en-KE", "en-ZA", "es-BO", "es-PA", "es-PY", "es-UY"];
const MAX_WORD_BYTES = 29; // sl_locale_word.text, without its NUL

// Spellings in common use that neither source has.
const EXTRA_MONTHS = { mrz: 3, maerz: 3, juil: 7 };
const EXTRA_DATE_WORDS = {
  WEEKDAY: "tues thur thurs segunda terça quarta quinta sexta",
  DATE_LITERAL: "of del le r roku года року ngày năm",
  TIME_PREFIX: "t a as la las",
  TIME_SUFFIX: "h hs hrs uhr uur ч बजे",
};
const EXTRA_ZONES = { мск: 180, msk: 180, hnec: 60, haec: 120 };
// Mostly what spreadsheets write for TRUE and FALSE.
const EXTRA_TRUE = `true wahr vrai vero verdadeiro verdadero waar sant sand sann tosi prawda pravda igaz doğru истина істина
  αληθές adevărat benar si`;
const EXTRA_FALSE = `false falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda hamis yanlış ложь хибність
  ψευδές fals salah nao 否 아니오`;
const EXTRA_SYMBOLS = {
  ARS: "AR$", BGN: "лв.", CAD: "C$ CDN$", CHF: "Fr. SFr.", CNY: "RMB 元", COP: "COL$", EUR: "euro euros", HKD: "元",
  IDR: "Rp.", INR: "Rs.", JPY: "円", KRW: "원", PEN: "S/.", RON: "lei.", RUB: "руб. р.", SGD: "S$", TRY: "TL", TWD: "元",
  UAH: "грн.", USD: "U$ U$S", UYU: "U$", VND: "đ VNĐ",
};
// Codes and symbols that are also units, multipliers or words for goods, and the signs for hundredths.
const EXCLUDED_CURRENCY_WORDS = new Set(
  "all cup gel kgs lak mop sos top af ar br cf cg db fc fg k km kn kw l p q rb rf std um t$ $t км тмт ¢ ￠".split(" "),
);

/** Folds case, spaces and apostrophes as sl_consume_locale_word does. */
function foldText(text) {
  return text.replace(/[İı]/g, "i").toLowerCase().replaceAll("ς", "σ").replaceAll("’", "'").replace(/\p{Cf}/gu, "")
    .replace(/\s/g, " ").trim();
}

function splitWords(text) {
  return text.split(/\s+/);
}

/** Returns the strings of `keyword` in a glibc locale source. */
function readSystemStrings(locale, keyword) {
  const source = readFileSync(`/usr/share/i18n/locales/${locale}`, "utf8").replace(/^%.*\n/gm, "").replaceAll("/\n", "");
  const line = source.match(new RegExp(`^${keyword}\\s+(.*)`, "m"))?.[1] ?? "";
  return [...line.matchAll(/"([^"]*)"/g)].map(([, text]) =>
    text.replace(/<U(\w+)>/g, (_, hex) => String.fromCodePoint(parseInt(hex, 16))));
}

/** Adds `meaning` to the set of meanings of `word` in the Map `words`. */
function addMeaning(words, word, meaning) {
  words.getOrInsert(foldText(word), new Set()).add(meaning);
}

function createFormat(locale, options) {
  return new Intl.DateTimeFormat(locale, { timeZone: "UTC", calendar: "gregory", numberingSystem: "latn", ...options });
}

/** Maps each word to month numbers and names of SL_WORD_ flags. */
function collectDateWords() {
  const words = new Map();
  const add = (word, meaning) => addMeaning(words, word.trim().replace(/\.$/, ""), meaning);
  const addMonth = (name, month) => {
    if (!/\d/.test(name)) add(name, month);
    else if (/^\p{L}{2,} ?\d+$/u.test(name)) add(name.replace(/\d+/, ""), "MONTH_PREFIX");
  };
  const addLiterals = (parts, flag) => {
    for (const { value } of parts.filter(({ type }) => type === "literal"))
      for (const word of value.match(/[\p{L}\p{M}]+/gu) ?? []) if (!/[\u2e80-\uffff]/.test(word)) add(word, flag);
  };
  for (const locale of LOCALES) {
    for (const width of ["long", "short"]) {
      for (const context of [{}, { day: "numeric", year: "numeric" }]) {
        const format = createFormat(locale, { month: width, weekday: context.day && width, ...context });
        for (let month = 1; month <= 12; month++)
          for (let day = 1; day <= 7; day++) {
            const parts = format.formatToParts(Date.UTC(2024, month - 1, day));
            const index = parts.findIndex(({ type }) => type === "month");
            const attachedPrefix = parts[index - 1]?.value.match(/ (\p{L}+ ?)$/u)?.[1] ?? "";
            addMonth(parts[index].value, month);
            if (/\d/.test(parts[index].value) || /\p{L}$/u.test(attachedPrefix))
              addMonth(attachedPrefix + parts[index].value, month);
            for (const { type, value } of parts) if (type === "weekday") add(value, "WEEKDAY");
            addLiterals(parts, "DATE_LITERAL");
          }
      }
    }
    for (let day = 1; day <= 7; day++)
      add(createFormat(locale, { weekday: "long" }).format(Date.UTC(2024, 0, day)), "WEEKDAY");
    for (const dateStyle of ["full", "medium"]) {
      const parts = createFormat(locale, { dateStyle, timeStyle: "short" }).formatToParts(0);
      addLiterals(createFormat(locale, { dateStyle }).formatToParts(0), "DATE_LITERAL");
      addLiterals(parts.slice(0, parts.findIndex(({ type }) => type === "hour")).slice(-1), "TIME_PREFIX");
    }
    const format = createFormat(locale, { timeStyle: "medium", hourCycle: "h12" });
    for (let hour = 0; hour < 24; hour++) {
      const parts = format.formatToParts(Date.UTC(2024, 0, 1, hour, 30));
      const index = parts.findIndex(({ type }) => type === "dayPeriod");
      add(parts[index].value, hour < 12 ? "AM" : "PM");
      if (index === 0) add(parts[index].value, "PERIOD_FIRST");
    }
  }
  for (const locale of SYSTEM_LOCALES) {
    for (const keyword of ["mon", "abmon", "alt_mon", "ab_alt_mon"])
      readSystemStrings(locale, keyword).forEach((name, index) => addMonth(name, index + 1));
    for (const name of readSystemStrings(locale, "abday")) add(name, "WEEKDAY");
  }
  for (const [name, month] of Object.entries(EXTRA_MONTHS)) add(name, month);
  for (const [flag, list] of Object.entries(EXTRA_DATE_WORDS)) for (const word of splitWords(list)) add(word, flag);
  // Names are also written without accents. Such a spelling does not change the month of an exact one.
  const hasMonth = (meanings) => meanings.values().some(Number.isInteger);
  const exactMonths = new Set(words.keys().filter((word) => hasMonth(words.get(word))));
  for (const [word, meanings] of [...words]) {
    const unaccented = word.normalize("NFD").replace(/(?<=[a-zα-ω])\p{M}+/gu, "").normalize("NFC");
    for (const meaning of [...meanings])
      if (meaning === "WEEKDAY" || (Number.isInteger(meaning) && !exactMonths.has(unaccented))) add(unaccented, meaning);
  }
  return words;
}

function formatDateMeanings(meanings) {
  const months = [...meanings].filter(Number.isInteger);
  const flags = [...meanings].filter((meaning) => !Number.isInteger(meaning)).sort();
  if (meanings.has("AM") && meanings.has("PM")) throw new Error("a day period means both AM and PM");
  return [...(months.length > 1 ? ["AMBIGUOUS_MONTH"] : months), ...flags].join(" | ");
}

/** Maps each abbreviation to offsets in minutes. The English ones, which end in T, are left to the tz database. */
function collectZones() {
  const words = new Map();
  for (const timeZone of Intl.supportedValuesOf("timeZone"))
    for (const locale of LOCALES) {
      const format = createFormat(locale, { timeZone, timeZoneName: "short" });
      for (const time of [Date.UTC(2025, 0, 15), Date.UTC(2025, 6, 15)]) {
        const name = format.formatToParts(time).find(({ type }) => type === "timeZoneName").value;
        if (!/^\p{Lu}{3,5}$/u.test(name) || /T$|^UTC$/.test(name)) continue;
        const { offsetNanoseconds } = Temporal.Instant.fromEpochMilliseconds(time).toZonedDateTimeISO(timeZone);
        addMeaning(words, name, offsetNanoseconds / 60e9);
      }
    }
  for (const [name, minutes] of Object.entries(EXTRA_ZONES)) addMeaning(words, name, minutes);
  return words;
}

function collectBooleans() {
  const words = new Map();
  for (const [keyword, extraWords, value] of [["yesstr", EXTRA_TRUE, 1], ["nostr", EXTRA_FALSE, 0]])
    for (const word of [...SYSTEM_LOCALES.flatMap((name) => readSystemStrings(name, keyword)), ...splitWords(extraWords)])
      addMeaning(words, word, value);
  return words;
}

/** Maps each code and symbol to the ISO codes that it can denote. A sign of no current currency denotes itself. */
function collectCurrencies() {
  const words = new Map();
  const isoCodes = JSON.parse(readFileSync("/usr/share/iso-codes/json/iso_4217.json"))["4217"].map((row) => row.alpha_3);
  const add = (symbol, code) => {
    const word = foldText(symbol), undotted = word.replace(/\.$/, "");
    if (EXCLUDED_CURRENCY_WORDS.has(undotted)) return;
    const spaced = word.replace(/^([a-z]+)\$$/, "$1 $$").replace(/^\$([a-z]+)$/, "$$ $1");
    for (const spelling of [word, undotted, spaced]) addMeaning(words, spelling, code);
  };
  for (const currency of Intl.supportedValuesOf("currency").filter((code) => isoCodes.includes(code))) {
    add(currency, currency);
    for (const locale of CURRENCY_LOCALES)
      for (const currencyDisplay of ["symbol", "narrowSymbol"]) {
        const parts = new Intl.NumberFormat(locale, { style: "currency", currency, currencyDisplay }).formatToParts(1);
        add(parts.find(({ type }) => type === "currency").value, currency);
      }
  }
  for (const [code, list] of Object.entries(EXTRA_SYMBOLS)) for (const symbol of splitWords(list)) add(symbol, code);
  for (let codePoint = 0; codePoint < 0x20000; codePoint++) {
    const sign = String.fromCodePoint(codePoint);
    if (/\p{Sc}/u.test(sign)) for (const code of [...(words.get(foldText(sign.normalize("NFKC"))) ?? [sign])]) add(sign, code);
  }
  return { words, isoCodes };
}

function printArray(declaration, elements) {
  const lines = [""];
  for (const element of elements) {
    if (lines.at(-1).length + element.length > 114) lines.push("");
    lines[lines.length - 1] += ` ${element},`;
  }
  console.log(`\n${declaration} = {\n${lines.map((line) => `   ${line}\n`).join("")}};`);
}

/** Prints `words` in byte order, except those for which `formatValue` returns undefined. */
function printTable(name, words, formatValue) {
  const elements = [];
  for (const word of [...words.keys()].sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)))) {
    if (Buffer.byteLength(word) > MAX_WORD_BYTES) throw new Error(`"${word}" exceeds MAX_WORD_BYTES`);
    const value = word && !/\d/.test(word) ? formatValue(words.get(word), word) : undefined;
    if (value !== undefined) elements.push(`{${JSON.stringify(word)}, ${value}}`);
  }
  printArray(`static const sl_locale_word ${name}[]`, elements);
  console.log(`const sl_locale_table sl_${name} = {${name}, SL_COUNT(${name})};`);
}

function getOnlyMeaning(meanings) {
  return meanings.size === 1 ? [...meanings][0] : undefined;
}

function printCurrencies() {
  const { words, isoCodes } = collectCurrencies();
  const currencies = new Map();
  printTable("currency_words", words, (meanings, word) => {
    const codes = [...meanings].sort().join(" ");
    const symbol = word.replace(" ", "").replace(/^[a-z](?=\$|$)/, (letter) => letter.toUpperCase());
    const currency = currencies.getOrInsert(codes, { index: currencies.size, name: getOnlyMeaning(meanings) ?? symbol });
    return currency.index + (isoCodes.includes(word.toUpperCase()) || word === "rmb" ? " | SL_WORD_ISO_CODE" : "");
  });
  printArray("const sl_currency sl_currencies[]", [...currencies].map(([codes, { name }]) => `{"${name}", "${codes}"}`));
  console.log("static_assert(SL_COUNT(sl_currencies) <= SL_MAX_CURRENCIES);");
}

console.log(`/* Generated by scripts/generate-locale-tables.mjs; do not edit.
 * Derived from Unicode CLDR ${process.versions.cldr} and the GNU C Library's locale data; see NOTICE.md. */
// clang-format off
#include "base/memory.h"
#include "types/currency.h"
#include "types/locale_words.h"`);
printTable("date_words", collectDateWords(), (meanings) => formatDateMeanings(meanings).replace(/\b[A-Z]/g, "SL_WORD_$&"));
printTable("zone_words", collectZones(), getOnlyMeaning);
printTable("boolean_words", collectBooleans(), getOnlyMeaning);
printCurrencies();
