"use strict";

class ApplicationError extends Error {}

const showError = (element, text) => {
  const errorElement = element.closest("form")?.querySelector(".error");
  if (errorElement) errorElement.textContent = text;
};
const parseErrorMessage = (type, text) => (type?.startsWith("text/plain") ? text : type?.includes("json") ? JSON.parse(text).detail : document.body.dataset.offline);

document.addEventListener("htmx:beforeRequest", (event) => showError(event.target, ""));
document.addEventListener("htmx:sendError", (event) => showError(event.target, document.body.dataset.offline));
document.addEventListener("htmx:responseError", ({ target, detail: { xhr } }) =>
  showError(target, parseErrorMessage(xhr.getResponseHeader("Content-Type"), xhr.responseText)),
);

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const field = document.getElementById(button.dataset.copy);
  field.select();
  // The Clipboard API is available only on localhost and HTTPS. Elsewhere the text is left selected.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(field.value);
  button.textContent = button.dataset.done;
});

for (const field of document.querySelectorAll("[data-zone]")) field.value = Intl.DateTimeFormat().resolvedOptions().timeZone;

async function* readJsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let partialLine = "", result; !(result = await reader.read()).done; ) {
    const lines = (partialLine + result.value).split("\n");
    partialLine = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

function initializeChat(composer, thread) {
  const field = composer.elements.message;
  const scrollToBottom = () => scrollTo(0, document.documentElement.scrollHeight);
  const isScrolledToBottom = () => innerHeight + scrollY > document.documentElement.scrollHeight - 160;
  const appendMessage = (articleClass, contentClass) => {
    const article = Object.assign(document.createElement("article"), { className: articleClass });
    thread.append(article);
    return article.appendChild(Object.assign(document.createElement("div"), { className: contentClass }));
  };

  const fileInput = document.getElementById("attachment");
  const [fileLabel, defaultFileLabel] = [fileInput.previousElementSibling, fileInput.previousElementSibling.textContent];
  const showSelectedFile = () => (fileLabel.textContent = fileInput.files[0]?.name ?? defaultFileLabel);
  fileInput.addEventListener("change", showSelectedFile);

  async function sendRequest(url, body) {
    const response = await fetch(url, { method: body ? "POST" : "GET", body, headers: { "HX-Request": "true" } });
    if (response.headers.has("HX-Redirect")) location.assign(response.headers.get("HX-Redirect"));
    if (!response.ok) throw new ApplicationError(parseErrorMessage(response.headers.get("Content-Type"), await response.text()));
    return response;
  }

  // Polls until the server has parsed the file, so that the reply can use its content.
  async function uploadAttachment(fields) {
    if (fields.has("off_the_record")) throw new ApplicationError(composer.dataset.notKept);
    const form = new FormData();
    for (const [name, value] of fields) form.append(name === "message" ? "caption" : name, value);
    form.append("file", fileInput.files[0]);
    let file = await (await sendRequest(composer.dataset.files, form)).json();
    while (!file.done) {
      await new Promise((resolve) => setTimeout(resolve, 500));
      file = await (await sendRequest(`${composer.dataset.files}/${file.id}`)).json();
    }
    fileInput.value = "";
    showSelectedFile();
    if (file.error) throw new ApplicationError(file.error);
    return file.id;
  }

  async function sendMessage() {
    const body = new URLSearchParams(new FormData(composer));
    const text = field.value;
    const [userMessage, reply] = [appendMessage("said", "words"), appendMessage("reply", "prose waiting")];
    userMessage.textContent = text;
    field.value = "";
    showError(composer, "");
    scrollToBottom();
    const restoreDraft = (reason) => {
      for (const element of [userMessage, reply]) element.parentNode.remove();
      field.value ||= text;
      showError(composer, reason);
    };
    try {
      if (fileInput.files.length) body.append("attachment", await uploadAttachment(body));
      const response = await sendRequest(composer.action, body);
      composer.elements.was_off_the_record.value = body.get("off_the_record") ?? "";
      history.replaceState(null, "", composer.dataset.address);
      document.querySelector("main > .chips")?.remove();
      for await (const line of readJsonLines(response)) {
        const shouldAutoScroll = isScrolledToBottom();
        if (line.thread === undefined) reply.innerHTML = line.reply;
        else htmx.swap(thread, line.thread, { swapStyle: "innerHTML" });
        if (shouldAutoScroll) scrollToBottom();
      }
    } catch (error) {
      restoreDraft(error instanceof ApplicationError ? error.message : document.body.dataset.offline);
    }
  }

  composer.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (thread.ariaBusy === "true" || !field.value.trim()) return;
    thread.ariaBusy = "true";
    await sendMessage();
    thread.ariaBusy = "false";
  });
  field.addEventListener("keydown", (event) => {
    // Enter also confirms a candidate in a Chinese IME. Safari reports that only as keyCode 229.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    composer.requestSubmit();
  });
  if (thread.querySelector("article")) scrollToBottom();
}

if (document.getElementById("composer")) initializeChat(document.getElementById("composer"), document.getElementById("thread"));
