// Searches and sorts the table that searchable.py packed. Cells are only ever set as text.
"use strict";
(async () => {
  const ROWS_PER_PAGE = 15;
  const section = document.getElementById("main-table");
  const [search, status, body] = ["input", "output", "tbody"].map((tag) => section.querySelector(tag));
  const [previous, next] = section.querySelectorAll(".pages button");
  const count = Number(section.dataset.rows);

  async function unpack(text) {
    const binary = atob(text), bytes = new Uint8Array(binary.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const planes = new Uint8Array(await new Response(stream).arrayBuffer()), n = planes.length / 4;
    return new Int32Array(n).map((_, i) =>
      planes[i] | planes[n + i] << 8 | planes[2 * n + i] << 16 | planes[3 * n + i] << 24);
  }

  // A column has a number to sort each row by (NaN if it is missing), and each row's text.
  async function readColumn(heading) {
    const integers = await unpack(heading.dataset.integers);
    if (heading.dataset.texts !== undefined) {
      const texts = heading.dataset.texts.split("\n");
      return {
        heading, codes: integers, folded: texts.map((text) => text.toLowerCase()),
        key: (row) => texts[integers[row]] ? integers[row] : NaN,
        text: (row) => texts[integers[row]] ?? "-",
      };
    }
    const key = (row) => integers[row] * 10 ** integers[count + row];
    const text = (row) => {
      const value = Number(key(row).toPrecision(10)), size = Math.abs(value);
      if (Number.isNaN(value)) return "-";
      return (size > 0 && size < 0.001) || size >= 1e9 ? value.toExponential() : String(value);
    };
    return { heading, key, text };
  }

  const columns = await Promise.all([...section.querySelectorAll("thead th")].map(readColumn));
  const everyRow = new Uint32Array(count).map((_, row) => row);
  let order = everyRow, found = everyRow, start = 0, sorted = null, direction = 0;

  // Marks the rows with a text that passes the test. Numbered names are searched as well.
  function rowsWith(test) {
    const marks = new Uint8Array(count);
    for (const column of columns) {
      if (column.codes) {
        const passes = column.folded.map(test);
        for (let row = 0; row < count; row++) if (passes[column.codes[row]]) marks[row] = 1;
      } else if (column === columns[0]) {
        for (let row = 0; row < count; row++) if (test(String(column.key(row)))) marks[row] = 1;
      }
    }
    return marks;
  }

  function find() {
    const query = search.value.trim().toLowerCase();
    found = order;
    for (const word of query.split(/\s+/).filter(Boolean)) {
      const marks = rowsWith((text) => text.includes(word));
      found = found.filter((row) => marks[row]);
    }
    if (query && !direction) {  // TP53 comes before TP53BP1
      const exact = rowsWith((text) => text === query), first = found.filter((row) => exact[row]);
      const rest = found.filter((row) => !exact[row]);
      found = new Uint32Array(found.length);
      found.set(first);
      found.set(rest, first.length);
    }
    show(0);
  }

  // Ascending, then descending, then as in the file. Missing values always come last.
  function sortBy(column) {
    direction = column !== sorted || !direction ? 1 : direction === 1 ? -1 : 0;
    sorted?.heading.removeAttribute("aria-sort");
    sorted = column;
    order = everyRow;
    if (direction) {
      column.heading.setAttribute("aria-sort", direction === 1 ? "ascending" : "descending");
      const keys = new Float64Array(count).map((_, row) => direction * column.key(row));
      order = everyRow.slice().sort((a, b) => keys[a] - keys[b] || isNaN(keys[a]) - isNaN(keys[b]) || a - b);
    }
    find();
  }

  function show(first) {
    start = first;
    const rows = found.subarray(start, start + ROWS_PER_PAGE);
    body.replaceChildren();
    for (const row of rows) {
      const line = body.insertRow();
      for (const column of columns) {
        const cell = line.insertCell();
        cell.textContent = column.text(row);
        cell.className = cell.textContent.length > 40 ? "long" : column.heading.className;
      }
    }
    const [from, to, total] = [start + 1, start + rows.length, found.length].map((n) => n.toLocaleString("en"));
    status.textContent = rows.length ? `Rows ${from} to ${to} of ${total}` : "No row matches.";
    previous.disabled = start === 0;
    next.disabled = start + ROWS_PER_PAGE >= found.length;
  }

  search.addEventListener("input", find);
  previous.addEventListener("click", () => show(start - ROWS_PER_PAGE));
  next.addEventListener("click", () => show(start + ROWS_PER_PAGE));
  for (const column of columns) column.heading.addEventListener("click", () => sortBy(column));
  search.disabled = false;
  find();
})();
