// A seat's page. It asks only the routes that the seat's own token opens.

import { get, pause, poll, route, send } from "./api.js";
import { conversation, spoken } from "./conversation.js";
import { badge, card, fill, h } from "./dom.js";
import { number } from "./format.js";
import { changeDetector } from "./json.js";
import { moves } from "./moves.js";
import { picture } from "./picture.js";
import { folded, isEmpty, view } from "./values.js";

const FRAME_MS = 30;
const POLL_SECONDS = 25;
const STATUSES = {
  must_act: ["Your turn", "good"],
  waiting: ["Waiting", ""],
  over: ["Game over", "finished"],
};

const main = document.querySelector("main");
const path = route`seats/${location.pathname.split("/").pop()}`;

async function sit() {
  let seat = await get(path);
  const viewChanged = changeDetector();
  const [status, facts] = [h("span", { role: "status" }), h("p.facts")];
  const [seen, past, yours, ending] = ["What you see", "So far", "Your move", "The end"].map(
    (title) => card(title),
  );
  const [drawing, log] = [picture(), conversation()];
  const byColumns = seat.board_order === "columns";
  const controls = moves(seat.action_form, play, { byColumns });

  async function play(action) {
    controls.show(seat.choices, false);
    try {
      update(
        await send("POST", `${path}/action?since=${seat.version}`, { tick: seat.tick, action }),
      );
    } finally {
      controls.show(seat.choices, seat.status === "must_act");
    }
  }

  /** The answers to a poll and to an action may overlap, and come in either order. */
  function update(next) {
    if (next.version < seat.version) return;
    const [known, wasOver] = [seat.version, seat.status === "over"];
    seat = next;
    if (next.version > known || (next.status === "over" && !wasOver)) {
      show(next.log.filter((entry) => entry.version > known));
    }
  }

  function show(entries) {
    const [label, tone] = STATUSES[seat.status];
    const isOver = seat.status === "over";
    document.title = `${label} · ${seat.name}`;
    if (status.textContent !== label) fill(status, badge(label, tone));
    const told = [
      seat.scenario !== "default" && seat.scenario,
      seat.tick !== null && `tick ${seat.tick}`,
      `return ${number(seat.return)}`,
    ];
    fill(
      facts,
      told.filter(Boolean).map((fact) => h("span", fact)),
    );
    if (!isEmpty(seat.observation)) main.classList.toggle("talk", !!spoken(seat.observation));
    if (viewChanged([seat.observation, seat.info])) {
      seen.show(
        view(seat.observation),
        !isEmpty(seat.info) && folded("Info", () => view(seat.info)),
      );
    }
    log.add(entries);
    past.node.hidden = !log.node.hasChildNodes();
    controls.show(seat.choices, seat.status === "must_act");
    yours.node.hidden = isOver;
    ending.show(
      isOver && [
        h("p.score", `Your return is ${number(seat.return)}`),
        seat.reason ? h("p.muted.text", seat.reason) : null,
      ],
    );
    drawing.load(`${path}/picture`, isOver);
  }

  seen.node.classList.add("seen");
  past.show(log.node).classList.add("past");
  yours.show(controls.node);
  main.classList.add("seat");
  fill(
    main,
    h("div", h(".heading", h("h1", seat.name), status), facts),
    h(
      ".split",
      h(".stack", drawing.node, seen.node),
      h(".stack", yours.node, ending.node, past.node),
    ),
  );
  show(seat.log);
  while (seat.status !== "over") {
    update(await poll(`${path}?after=${seat.version}&since=${seat.version}`, POLL_SECONDS));
    await pause(FRAME_MS);
  }
}

sit().catch((error) =>
  fill(main, h("h1", "This seat cannot be shown"), h("p.card.text", error.message)),
);
