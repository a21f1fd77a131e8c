// The inspector uses the public API alone. Every text reaches the page as a text node.
const $ = (selector, within = document) => within.querySelector(selector);
const count = n => n.toLocaleString("en");
const percent = share => `${(100 * share).toFixed(1)}%`;
const size = bytes => bytes < 2 ** 20 ? `${Math.round(bytes / 1024)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
const workspace = () => `v1/workspaces/${encodeURIComponent($("#workspace").value)}`;

let last = null; // the divkv object of the latest tiered answer
let recheck = 0; // the timer that follows a pending revocation

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

async function request(method, path, body) {
  const key = $("#key").value.trim();
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const reply = await fetch(path, { method, headers, body: body && JSON.stringify(body) });
  if (reply.ok) return reply;
  if (reply.status === 401) $("#key-field").hidden = false;
  const { error } = await reply.json();
  throw Object.assign(new Error(error.message), { code: error.code });
}

const api = async (...args) => (await request(...args)).json();

// guarded makes a handler that shows its error, and then the workspace as it now is.
const guarded = work => async event => {
  $("#error").hidden = true;
  for (const step of [work, refresh]) {
    try {
      await step(event);
    } catch (error) {
      Object.assign($("#error"), { hidden: false, textContent: error.message });
    }
  }
};

const title = r => r.turn ? `turn ${r.turn}, ${r.channel === "reply" ? "reply" : "message"}` : r.name || r.channel.replaceAll("_", " ");
const cite = s => s.turn ? title(s) : `${title(s)}:${s.first_line}–${s.last_line}`;

function bar(share) {
  const fill = element("i", "");
  fill.style.width = percent(share);
  return element("div", "bar", fill);
}

function recordRow(r) {
  const button = element("button", "", "Revoke");
  button.ariaLabel = `Revoke ${r.id}`;
  button.onclick = guarded(() => revoke(r));
  const row = element("li", "", element("span", "note", r.id), element("span", "label", title(r)));
  row.title = r.note ?? r.summary ?? "";
  if (r.state !== "active") row.append(element("span", "badge", r.state));
  row.append(element("span", "note", count(r.tokens)), button);
  return row;
}

async function refresh() {
  const state = await api("GET", workspace()).catch(error => {
    if (error.code !== "workspace_not_found") throw error;
    return { records: [], tokens: { l1: 0, l2: 0, l3: 0 }, pending: 0 };
  });
  const tokens = { l1: last?.usage.l1 ?? state.tokens.l1, l2: last?.usage.l2 ?? state.tokens.l2, l3: state.tokens.l3 };
  const notes = {
    l1: last ? `Sealed from data: digest ${last.l1_digest.slice(0, 12)}` : "The system prompt and the question.",
    l2: last ? `${count(last.usage.reused)} tokens reused, ${count(last.usage.paged_in)} of them copied from L3` : "What the answer may attend to.",
    l3: "Kept as text, and unseen until recalled.",
  };
  for (const tier of ["l1", "l2", "l3"]) {
    const section = $(`#${tier}`), pool = last?.pools?.find(p => p.tier === tier);
    $("output", section).value = `${count(tokens[tier])} tokens`;
    $(".bar i", section).style.width = percent(tokens[tier] / Math.max(1, ...Object.values(tokens)));
    $(".note", section).replaceChildren(notes[tier], ...pool ? [element("br", ""), `Pool: ${size(pool.bytes)} of KV on ${pool.placement}`] : []);
    $("ul", section).replaceChildren(...state.records.filter(r => r.tier === tier).map(recordRow));
  }
  clearTimeout(recheck);
  if (state.pending > 0) {
    $("#status").textContent = `Revocation pending: a store has yet to delete ${state.pending} entries.`;
    recheck = setTimeout(guarded(() => { $("#status").textContent = ""; }), 5000);
  }
}

function showView() {
  const sources = last?.sources ?? [], parts = last?.trace?.parts ?? [];
  const most = Math.max(...sources.map(s => s.attention));
  $("#view").hidden = sources.length === 0;
  $("#spans").replaceChildren(...sources.map(s => {
    const head = element("span", "head", element("span", "label", cite(s)),
      element("span", "note", `${s.tokens} tokens`), bar(s.attention / most), element("span", "share", percent(s.attention)));
    const summary = element("summary", "", head, element("p", "", s.text));
    return element("li", "l2", element("details", "", summary, element("p", "", s.text)));
  }));

  const names = { commands: "L1 commands", heading: "heading", reader: "question and answer" };
  $("#attention").hidden = parts.length === 0;
  $("#heat").replaceChildren(...parts.flatMap(part => {
    const cells = part.attention.map((share, layer) => {
      const cell = element("i", "");
      cell.style.opacity = 0.04 + 0.96 * Math.sqrt(share); // the root keeps small shares visible
      cell.title = `layer ${layer + 1}: ${percent(share)}`;
      return cell;
    });
    const mean = part.attention.reduce((sum, share) => sum + share) / cells.length;
    const name = names[part.kind] ?? cite(sources[part.source]);
    return [element("span", "label", name), element("span", `cells ${part.tier}`, ...cells), element("span", "share", percent(mean))];
  }));
}

function forgetTurn() {
  last = null;
  for (const part of document.querySelectorAll("article p")) part.textContent = "";
  showView();
}

async function* events(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { value, done } = await reader.read();
    if (done) throw new Error("The answer was cut off.");
    const lines = (rest + value).split("\n\n");
    rest = lines.pop();
    for (const line of lines) {
      if (line === "data: [DONE]") return;
      yield JSON.parse(line.slice("data: ".length));
    }
  }
}

// answer streams a turn into a card. Only the tiered turn joins the conversation.
async function answer(card, mode, messages) {
  const tiered = mode === "tiered", divkv = { workspace: $("#workspace").value, mode, remember: tiered, trace: tiered };
  let report = null;
  card.ariaBusy = "true";
  try {
    const reply = await request("POST", "v1/chat/completions", { messages, stream: true, max_tokens: $("#tokens").valueAsNumber, divkv });
    for await (const chunk of events(reply)) {
      if (chunk.error) throw new Error(chunk.error.message);
      $(".text", card).append(chunk.choices[0].delta.content ?? "");
      report = chunk.divkv ?? report;
    }
    const { usage, timing, coverage, history } = report;
    $(".note", card).textContent = `${count(usage.attended)} tokens attended, ${count(usage.encoded)} encoded` +
      `\nRead ${count(coverage.read)} of ${count(coverage.of)} spans` +
      (tiered ? ` and ${history.read} of ${history.of} turns; data path: ${report.data_path}\n` : ", without history\n") +
      `First token in ${(timing.first_token_ms / 1000).toFixed(2)} s, then ${timing.tokens_per_s.toFixed(0)} tokens/s`;
    $(".warnings", card).textContent = report.warnings.join("\n");
  } catch (error) {
    $(".warnings", card).textContent = error.message;
  }
  card.ariaBusy = "false";
  return report;
}

async function ask() {
  const system = $("#system").value.trim(), messages = [{ role: "user", content: $("#question").value }];
  if (system) messages.unshift({ role: "system", content: system });
  forgetTurn();
  $("#status").textContent = "";
  last = await answer($("#tiered"), "tiered", messages);
  showView();
  await refresh();
  if ($("#baseline").value) await answer($("#other"), $("#baseline").value, messages);
}

async function addFiles(files) {
  const skipped = [];
  for (const file of files) {
    try {
      // The server decodes the bytes, so that a file reads here as it does anywhere else.
      const data = await new Promise((resolve, reject) => {
        const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: () => reject(reader.error) });
        reader.readAsDataURL(file);
      });
      await api("POST", `${workspace()}/records`, { documents: [{ name: file.name, source: file.name, file_data: data }] });
    } catch (error) {
      skipped.push(`${file.name} was not added: ${error.message}`);
    }
  }
  if (skipped.length > 0) throw new Error(skipped.join("; "));
}

function confirmed(question, records) {
  const dialog = $("#confirm");
  $("h2", dialog).textContent = question;
  $("ul", dialog).replaceChildren(...records.map(r => element("li", "", `${r.id}  ${title(r)}`)));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise(resolve => { dialog.onclose = () => resolve(dialog.returnValue === "yes"); });
}

async function revoke(r) {
  const path = `${workspace()}/records/${r.id}`;
  if (!await confirmed(`Revoke ${title(r)}?`, (await api("GET", `${path}/descendants`)).data)) return;
  const { records } = await api("DELETE", path);
  forgetTurn();
  $("#status").textContent = `Revoked ${records.map(gone => `${gone.id} (${title(gone)})`).join(", ")}.`;
}

async function connect() {
  const [model] = (await api("GET", "v1/models")).data;
  $("#model").textContent = `${model.id} on ${model.backend}${model.random_weights ? " (random weights)" : ""}`;
}

function showBaseline() {
  $("#other").hidden = !$("#baseline").value;
  $("#other h2").textContent = $("#baseline").value;
  for (const part of document.querySelectorAll("#other p")) part.textContent = "";
}

$("#ask").onsubmit = async event => {
  event.preventDefault();
  $("#send").disabled = true;
  await guarded(ask)();
  $("#send").disabled = false;
};
$("#clear").onclick = guarded(async () => {
  if (!await confirmed("Delete this workspace?", (await api("GET", workspace())).records)) return;
  await api("DELETE", workspace());
  forgetTurn();
});
$("#files").onchange = guarded(({ target }) => addFiles([...target.files]).finally(() => { target.value = ""; }));
$("#key").onchange = guarded(() => { forgetTurn(); return connect(); });
$("#workspace").onchange = guarded(forgetTurn);
$("#baseline").onchange = showBaseline;
for (const button of document.querySelectorAll("#confirm button")) button.onclick = () => $("#confirm").close(button.value);
document.ondragover = event => { event.preventDefault(); document.body.className = "dragging"; };
document.ondragleave = () => { document.body.className = ""; };
document.ondrop = guarded(event => {
  event.preventDefault();
  document.body.className = "";
  return addFiles([...event.dataTransfer.files]);
});
showBaseline();
guarded(connect)();
