// The address book.

import { call, get } from "../api.js";
import { confirmed, errorPlace, requestButton, requestForm } from "../controls.js";
import { h, keyed, redraw } from "../dom.js";
import { live } from "../live.js";
import { address, card, facts, field, foreign } from "../parts.js";
import { ownsAccount } from "../powers.js";

/** @import { Contact } from "../owner.js" */
/** @import { Me } from "../types.js" */

/** @param {string} name */
const pathOf = (name) => `address-book/${encodeURIComponent(name)}`;

/** @returns {Promise<Contact[]>} */
const readContacts = async () => (await get("address-book")).contacts;

/** @param {() => Promise<void>} refresh */
function addCard(refresh) {
  const errors = errorPlace();
  const name = h("input", { required: true, autocomplete: "off" });
  const account = h("input", { class: "mono", required: true, autocomplete: "off", spellcheck: "false" });
  async function add() {
    const typed = { name: name.value.trim(), address: account.value.trim() };
    const taken = (await readContacts()).find((one) => one.name.toLowerCase() === typed.name.toLowerCase());
    if (taken && taken.address !== typed.address) {
      const both = facts([
        ["Now", address(taken.address)],
        ["New", address(typed.address)],
      ]);
      const consequence = h("p", "", "Payments to ", foreign(taken.name), " will go to the new address.");
      if (!(await confirmed("Give this name another address?", "Replace", h("div", "stack", consequence, both))))
        return;
    }
    await call("PUT", pathOf(typed.name), { body: { address: typed.address } });
    form.reset();
    await refresh();
  }
  const fields = h("div", "columns wide-last", field("Name", name), field("Address", account));
  const form = requestForm(errors, add, fields, errors.element, h("div", "", h("button", "primary", "Add")));
  return card("Add a name", form);
}

/** @param {Me} me */
export function contactsScreen(me) {
  const [list, none] = [h("ul"), h("div", "stack")];
  /** @param {Contact} contact */
  function row(contact) {
    const errors = errorPlace();
    const remove = async () =>
      (await confirmed(
        "Remove this name?",
        "Remove",
        foreign(contact.name),
        " will stand for no address. Grants that list the address still do.",
      )) && call("DELETE", pathOf(contact.name)).then(refresh);
    const about = h("div", "about", h("strong", "", foreign(contact.name)), address(contact.address));
    return h(
      "li",
      "entry",
      h("div", "split centred", about, ownsAccount(me) && requestButton("", errors, remove, "Remove")),
      errors.element,
    );
  }
  const show = keyed(list, ({ name }) => name, row);
  const refresh = live(async () => {
    const contacts = await readContacts();
    show(contacts);
    redraw(none, contacts.length === 0, () => contacts.length === 0 && h("p", "muted", "No address has a name yet."));
  });
  return h(
    "div",
    "stack narrow",
    h("h1", "", "Address book"),
    h(
      "p",
      "muted",
      "A review shows a name beside its address, and warns of an address that looks like one of these. A name allows no payment.",
    ),
    card("Names", none, list),
    ownsAccount(me) && addCard(refresh),
  );
}
