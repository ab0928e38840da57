// Text search that ignores case, accents and punctuation.

const normalizeText = text => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const stripPunctuation = text => text.replace(/[^\p{L}\p{N}]/gu, "");
const matchesQuery = (texts, query) => normalizeText(texts.join("\n")).includes(query);

// Returns the forms without punctuation that `query`, as typed from an export, may have in a finding's value or key.
function listSearchTerms(query) {
  const date = query.match(/^(\d\d?)[./-](\d\d?)[./-](\d{4})$/)?.slice(1).map(part => part.padStart(2, "0"));
  const isoDates = date ? [date[2] + date[1] + date[0], date[2] + date[0] + date[1]] : [];
  return [stripPunctuation(query), ...isoDates].filter(Boolean);
}

// Returns the predicate of the examples whose value, key, file or note matches the normalized `query`.
function createExampleMatcher(query) {
  const terms = listSearchTerms(query);
  // A numeric column drops leading zeros. Only a whole cell matches, or "007" would find every 7.
  if (/^0+[1-9]\d*$/.test(terms[0])) terms.push(`\n${terms[0].replace(/^0+/, "")}\n`);
  const cachedResults = new Map(); // files and notes repeat
  const matchesText = text => {
    if (text && !cachedResults.has(text)) cachedResults.set(text, matchesQuery([text], query));
    return cachedResults.get(text);
  };
  return example => {
    const {value, key} = example;
    example.searchText ??= `\n${stripPunctuation(normalizeText(value))}\n${stripPunctuation(normalizeText(key))}\n`;
    return (terms.length ? terms.some(term => example.searchText.includes(term)) : matchesQuery([value, key], query)) ||
      matchesText(example.file) || matchesText(example.detail) || matchesText(example.message);
  };
}
