const [text, length, model, submit, error, result] =
  ["text", "length", "model", "submit", "error", "result"].map((id) => document.getElementById(id));
const limits = submit.dataset;
const fieldsets = document.querySelectorAll("fieldset");
const maxCharacters = Number(limits.maxCharacters);
let pendingRequest = null;

const countCharacters = () => [...text.value].length; // code points, as the server counts
const formatNumber = (number) => number.toLocaleString("en");
const getInputs = (selector = "input") => [...fieldsets[model.selectedIndex].querySelectorAll(selector)];

function showError(message) {
  error.textContent = message;
  error.hidden = !message;
}

function clearResult() {
  pendingRequest?.abort();
  result.replaceChildren();
  showError("");
  submit.disabled = false;
}

function updateControls() {
  fieldsets.forEach((fieldset, index) => (fieldset.hidden = index !== model.selectedIndex));
  for (const upload of document.querySelectorAll(".upload")) {
    upload.querySelector("button").hidden = !upload.querySelector("input").files.length;
  }
  length.textContent = `${formatNumber(countCharacters())} of ${formatNumber(maxCharacters)} characters`;
  length.classList.toggle("warning", countCharacters() > maxCharacters);
}

function getFileSizeError() {
  const files = getInputs("[type=file]").flatMap((input) => [...input.files]);
  const size = files.reduce((sum, file) => sum + file.size, 0);
  if (size <= Number(limits.maxFileBytes)) return "";
  const names = files.map((file) => file.name).join(" and ");
  return `Too large: ${names} (${(size / 2 ** 20).toFixed(1)} MiB). The limit is ${limits.maxFileSize}.`;
}

function getTextError() {
  if (!text.value.trim()) return "The text is empty.";
  if (countCharacters() <= maxCharacters) return "";
  return `The text has ${formatNumber(countCharacters())} characters. The limit is ${formatNumber(maxCharacters)}.`;
}

function handleFileChange() {
  clearResult();
  updateControls();
  showError(getFileSizeError());
}

const readBase64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",").pop());
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Choose it again.`));
    reader.readAsDataURL(file);
  });

function parseValue({ value, dataset }) {
  if (dataset.type === "string") return value;
  if (dataset.type === "array" && !value.trim().startsWith("[")) return [value];
  try {
    return JSON.parse(value);
  } catch {
    return value; // the server's error names the field and its type
  }
}

async function fetchExplanation(signal) {
  const url = `models/${encodeURIComponent(model.value)}/explain`;
  const record = { text: text.value };
  for (const input of getInputs().filter((input) => input.value.trim())) {
    record[input.name] = input.files ? await readBase64(input.files[0]) : parseValue(input);
  }
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(record), signal };
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server cannot be reached. Check that it is still running, then try again.");
  });
  const body = await response.json().catch(() => ({}));
  if (response.ok && body.html) return body.html;
  throw new Error(body.detail ?? `The server could not complete the request (HTTP ${response.status}). Try again.`);
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  clearResult();
  const message = getTextError() || getFileSizeError();
  if (message) return showError(message);
  const { signal } = (pendingRequest = new AbortController());
  submit.disabled = true;
  result.textContent = "Working… The first explanation can take longer, while the model loads.";
  const outcome = await fetchExplanation(signal).catch((failure) => failure);
  if (signal.aborted) return;
  clearResult();
  if (outcome instanceof Error) showError(outcome.message);
  else result.innerHTML = outcome; // the server has escaped all text in it
});
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  const { files } = event.dataTransfer;
  if (!files.length) return;
  event.preventDefault();
  const input = event.target.closest?.(".upload")?.querySelector("input") ?? getInputs("[type=file]")[0];
  if (!input) return showError("This model takes no file.");
  if (files.length > 1) return showError("Drop one file at a time.");
  input.files = files;
  handleFileChange();
});
for (const upload of document.querySelectorAll(".upload")) {
  const input = upload.querySelector("input");
  input.addEventListener("change", handleFileChange);
  upload.querySelector("button").addEventListener("click", () => {
    input.value = "";
    handleFileChange();
  });
}
text.addEventListener("input", updateControls);
model.addEventListener("change", () => {
  history.replaceState({ model: model.value }, "");
  clearResult();
  updateControls();
});
// After Back, a browser restores controls without a change event, so the selection is restored here instead.
window.addEventListener("pageshow", () => {
  model.selectedIndex = Math.max([...model.options].findIndex((option) => option.value === history.state?.model), 0);
  updateControls();
});
updateControls();
