// The server's bearer token: asked for when it is missing, and kept until the tab is closed.

import { form, h, labelled } from "./dom.js";

const KEY = "token";
let asking = null;

export const savedToken = () => sessionStorage.getItem(KEY);

/** Resolves once there is another token than the one that was refused. */
export async function askForToken(refused) {
  if (savedToken() === refused) await (asking ??= ask(refused).finally(() => (asking = null)));
}

function ask(refused) {
  return new Promise((resolve) => {
    const attributes = { type: "password", required: true, pattern: "[ -~]+", autocomplete: "off" };
    const input = h("input", attributes);
    const save = () => {
      sessionStorage.setItem(KEY, input.value.trim());
      dialog.remove();
      resolve();
    };
    const content = form(
      save,
      h("h2", refused ? "That token was not accepted" : "This server needs its token"),
      labelled("Token", input, "The value of TRIALYARD_TOKEN where the server runs."),
      h("div", h("button.primary", "Continue")),
    );
    const dialog = h(
      "dialog",
      { onclose: () => dialog.isConnected && dialog.showModal() },
      content,
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}
