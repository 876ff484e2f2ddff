// Controls that run a request, where their errors go, and asking before what cannot be undone.

import { connection, isRefusal } from "./api.js";
import { fill, h } from "./dom.js";
import { SIGNED_OUT } from "./live.js";
import { button, foreign, form, messageOf, notice } from "./parts.js";

/** @import { Children } from "./dom.js" */
/** @typedef {ReturnType<typeof errorPlace>} ErrorPlace */

/** Where some controls' errors are shown. An error stays until the next try, or until its cause has gone. */
export function errorPlace() {
  const element = h("div", { role: "alert" });
  /** @type {string | undefined} */
  let subject;
  const clear = () => {
    connection.removeEventListener("answer", clear);
    fill(element);
  };
  return {
    element,
    clear,

    /** @param {unknown} error */
    show(error) {
      if (isRefusal(error, "unauthorized")) return void dispatchEvent(new Event(SIGNED_OUT));
      clear();
      fill(element, notice("critical", foreign(messageOf(error))));
      element.scrollIntoView({ block: "nearest" });
      if (isRefusal(error, "unreachable")) connection.addEventListener("answer", clear);
    },

    /** @param {unknown} data What the errors are about. One that was shown goes when this changes. */
    about(data) {
      if (JSON.stringify(data) !== subject) clear();
      subject = JSON.stringify(data);
    },
  };
}

/**
 * Runs `work` unless `control` is busy already. It is not disabled, which would drop the keyboard's focus.
 * @param {HTMLElement} control
 * @param {ErrorPlace} errors
 * @param {() => unknown} work
 */
async function runBusy(control, errors, work) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  errors.clear();
  try {
    await work();
  } catch (error) {
    errors.show(error);
  } finally {
    control.ariaBusy = null;
  }
}

/**
 * A button that is busy by itself until `work` has ended.
 * @param {string} className
 * @param {ErrorPlace} errors
 * @param {() => unknown} work
 * @param {Children} children
 */
export function requestButton(className, errors, work, ...children) {
  /** @type {HTMLButtonElement} */
  const element = onceButton(className, () => runBusy(element, errors, work), children);
  return element;
}

/**
 * A button that ignores the second half of a double click, which may have begun on whatever was there before it.
 * @param {string} className
 * @param {() => unknown} click
 * @param {Children} children
 */
export function onceButton(className, click, ...children) {
  const first = (/** @type {Event} */ event) => /** @type {MouseEvent} */ (event).detail > 1 || click();
  return h("button", { type: "button", class: className, click: first }, children);
}

/**
 * A form that is busy by itself until `work` has ended. Editing it clears its error.
 * @param {ErrorPlace} errors
 * @param {() => unknown} work
 * @param {Children} children
 */
export function requestForm(errors, work, ...children) {
  /** @type {HTMLFormElement} */
  const element = form(() => runBusy(element, errors, work), children);
  element.addEventListener("input", errors.clear);
  return element;
}

/**
 * Asks before a destructive act. The keyboard starts on the safe answer.
 * @param {string} question
 * @param {string} verb Names the act, on the button that goes ahead.
 * @param {Children} consequences
 * @returns {Promise<boolean>}
 */
export function confirmed(question, verb, ...consequences) {
  const back = button("", () => dialog.close(), "Go back");
  back.autofocus = true;
  const ahead = onceButton("danger", () => dialog.close("yes"), verb);
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": question },
    h("div", "stack", h("h2", "", question), h("div", "", consequences), h("div", "inline", back, ahead)),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => (dialog.remove(), resolve(dialog.returnValue === "yes"))),
  );
}
