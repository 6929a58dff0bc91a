// The two homes of the page. `startPage` is for `marginlab play`, and the default export is for anywidget.

export function startPage(parent) {
  const send = async (request) => {
    const headers = { "Content-Type": "application/json" }
    const options = { method: "POST", headers, body: JSON.stringify(request), keepalive: "closing" in request }
    const response = await fetch(location.href.split("?")[0], options)
    if (!response.ok) throw new Error(response.statusText)
    return response.json()
  }
  let writing // Safari allows only a few changes of the address a second
  const moved = (query, title) => {
    document.title = `${title}: marginlab`
    clearTimeout(writing)
    const write = history.state && history.state !== title ? "pushState" : "replaceState" // Back goes to the last view
    if (location.search !== `?${query}` || !history.state) writing = setTimeout(() => history[write](title, "", `?${query}`), 150)
  }
  const lost = "The connection to marginlab is lost. This page will go on once `marginlab play` runs again."
  const silent = "marginlab has not answered yet. The first fit of a kind may have to be compiled."
  const page = new Playground(parent, { send, moved, silent, lost, query: location.search.slice(1), height: () => innerHeight })
  addEventListener("resize", () => page.resized())
  addEventListener("popstate", () => page.act({ kind: "go", query: location.search.slice(1) }))
  addEventListener("pagehide", () => page.close())
  addEventListener("pageshow", (event) => event.persisted && location.reload())
  setInterval(() => page.asking || page.lost || send({}).catch(() => page.disconnected()), HEARTBEAT_MS)
}

export default {
  render({ model, el }) {
    const waiting = new Map()
    const send = (request) =>
      new Promise((resolve) => {
        const number = Math.random()
        waiting.set(number, resolve)
        model.send({ number, request })
      })
    model.on("msg:custom", ({ number, answer }) => (waiting.get(number)?.(answer), waiting.delete(number)))
    const silent = "The notebook's Python has not answered. It may be busy. If it was restarted, run this cell again."
    const lost = "The notebook's Python has been stopped or restarted. Run this cell again."
    const page = new Playground(el, { send, silent, lost, query: model.get("query"), height: () => model.get("height") })
    for (const event of ["comm_live_update", "comm:close"]) model.on(event, () => page.disconnected())
    page.root.classList.add("in-notebook")
    page.root.addEventListener("keydown", (event) => event.stopPropagation()) // not the notebook's shortcuts
    page.root.dataset.lmSuppressShortcuts = true
    return () => page.close()
  },
}
