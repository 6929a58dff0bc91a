// The page itself. It sends what the user does to tabs.py, and shows the answer.

const STALE_MS = 300 // after which an outdated picture fades
const SILENT_MS = 12000 // after which a missing answer is explained
const HEARTBEAT_MS = 2000

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text // or a screen reader would repeat it
}

function download({ name, content }) {
  const address = URL.createObjectURL(new Blob([Uint8Array.from(atob(content), (byte) => byte.charCodeAt(0))]))
  element("a", { href: address, download: name }).click()
  setTimeout(() => URL.revokeObjectURL(address), 60000)
}

// `host` has `send(request)`, the first `query`, the `height()` that there is, and sentences for
// when it is `silent` or `lost`. It may have `moved(query, title)`.
class Playground {
  tab = Math.random().toString(36).slice(2)
  actions = [] // done by the user, and not yet answered
  earlier = [] // the addresses that Undo goes back to
  visited = {} // the last address of each view
  parts = new Map() // the widgets and pictures, which are kept so that focus and drags survive

  constructor(parent, host) {
    Object.assign(this, { host, query: host.query })
    const button = (textContent, onclick) => element("button", { type: "button", textContent, onclick })
    const save = (title, format) => button(title, () => this.act({ kind: "save", format }))
    this.nav = element("nav")
    this.undo = button("Undo", () => this.act({ kind: "go", query: this.earlier.pop() }))
    this.animation = save("Save animation", "gif")
    this.python = element("pre")
    const copy = button("Copy", async () => {
      getSelection().selectAllChildren(this.python)
      const copied = await navigator.clipboard?.writeText(this.python.textContent).then(() => true, () => false)
      copy.textContent = copied ? "Copied" : "Selected: press Ctrl-C"
    })
    const dialog = element("dialog", { "aria-label": "Python" }, copy, " ", button("Close", () => dialog.close()), this.python)
    const python = button("Python", () => ((copy.textContent = "Copy"), dialog.showModal()))
    this.status = element("p", { role: "status" })
    this.controls = element("div", { className: "controls" })
    this.stage = element("div", { className: "stage" })
    this.exports = [save("Save SVG", "svg"), save("Save PNG", "png"), this.animation, python]
    const header = element("header", {}, this.nav, this.undo, ...this.exports)
    const body = element("div", { className: "body" }, this.controls, this.stage)
    this.root = element("div", { className: "marginlab" }, header, this.status, body, dialog)
    this.undo.disabled = this.animation.hidden = true
    parent.append(this.root)
    this.sizes = new ResizeObserver(() => this.resized())
    this.sizes.observe(this.stage)
  }

  room() {
    const em = parseFloat(getComputedStyle(this.root).fontSize)
    const width = Math.floor(this.stage.clientWidth - 1) / em
    return { width, height: Math.max(this.host.height() / em - 4.6, 10), em: em * devicePixelRatio }
  }

  resized() {
    const room = JSON.stringify(this.room())
    if (this.stage.clientWidth > 50 && room !== this.lastRoom) this.act({ kind: "redraw" })
    this.lastRoom = room
  }

  // Consecutive actions of one `gesture` are one step for Undo, and are merged while they wait.
  act(action, gesture) {
    const continues = gesture !== undefined && gesture === this.gesture
    const last = this.actions.at(-1)
    if (continues && last && !last.sent) Object.assign(last, action.kind === "drag" ? { to: action.to } : action)
    else this.actions.push({ ...action, undoable: !continues })
    this.gesture = gesture
    this.undo.disabled = !this.earlier.length
    this.stage.setAttribute("aria-busy", true)
    this.ask()
  }

  async ask() {
    if (this.asking || this.closed) return
    clearTimeout(this.timer)
    const going = this.actions.findIndex((action, k) => k && action.kind === "go")
    const actions = this.actions.slice(0, going < 0 ? undefined : going)
    const query = actions[0]?.kind === "go" ? actions[0].query : this.query
    actions.forEach((action) => (action.sent = true))
    const saving = actions.some((action) => action.kind === "save")
    const waits = [setTimeout(() => this.outdated(this.host.silent), saving ? 5 * SILENT_MS : SILENT_MS)]
    const slow = () => this.actions.length && !this.lost && this.outdated(saving ? "Saving…" : "Working…")
    const watch = setInterval(slow, STALE_MS)
    waits.push(setTimeout(() => clearInterval(watch), SILENT_MS - STALE_MS))
    this.asking = true
    try {
      const answer = await this.host.send({ tab: this.tab, query, actions, idle: !actions.length, view: this.view, room: this.room() })
      const panels = (answer.columns ?? []).flat()
      for (const panel of panels) panel.address = `data:image/png;base64,${panel.image}`
      await Promise.all(panels.map(({ address }) => element("img", { src: address }).decode().catch(() => {})))
      this.actions.splice(0, actions.length)
      this.lost = false
      if (answer.error) this.outdated(`This could not be shown. ${answer.error}`)
      else this.show(answer, actions)
    } catch (error) {
      this.disconnected()
    } finally {
      waits.forEach(clearTimeout)
      clearInterval(watch)
      this.asking = false
    }
    if (this.actions.length && !this.lost) this.ask()
  }

  outdated(sentence) {
    this.stage.classList.add("stale")
    this.exports.forEach((button) => (button.disabled = true))
    this.stage.setAttribute("aria-busy", true)
    setText(this.status, sentence)
  }

  disconnected() {
    this.lost = true
    this.outdated(this.host.lost)
    this.timer = setTimeout(() => (this.actions.length ? this.ask() : this.act({ kind: "redraw" })), HEARTBEAT_MS / 2)
  }

  show(answer, actions) {
    const changes = actions.filter((action) => action.kind !== "go" && action.kind !== "redraw")
    for (const action of changes) {
      const k = actions.indexOf(action)
      if (action.undoable) this.before = answer.before[k]
      if (this.before !== undefined && this.before !== (answer.before[k + 1] ?? answer.query)) {
        this.earlier.push(this.before)
        this.before = undefined
      }
    }
    if (answer.view !== this.view) this.open(answer)
    if (changes.length || actions[0]?.kind === "go" || answer.remark) this.remark = answer.remark
    this.query = this.visited[answer.view] = answer.query
    this.host.moved?.(answer.query, answer.views[answer.view])
    this.undo.disabled = !this.earlier.length
    this.showWidgets(answer.widgets)
    this.showPictures(answer)
    setText(this.python, answer.python)
    setText(this.status, `${this.remark ?? ""} ${answer.message}`.trim())
    answer.files.forEach(download)
    this.stage.classList.remove("stale")
    this.exports.forEach((button) => (button.disabled = false))
    this.stage.setAttribute("aria-busy", this.actions.length > 0)
    Object.assign(this.stage.dataset, { shown: answer.query, complete: answer.again === null })
    if (answer.again !== null) this.timer = setTimeout(() => this.ask(), 1000 * answer.again)
  }

  open({ view, views, animates }) {
    this.view = view
    this.parts.clear()
    this.controls.replaceChildren()
    this.animation.hidden = !animates
    const link = ([name, title]) => {
      const onclick = (event) => {
        event.preventDefault()
        event.stopPropagation()
        if (name === this.view) return
        this.earlier.push(this.query)
        this.act({ kind: "go", query: this.visited[name] ?? `view=${name}` })
      }
      return element("a", { href: `?view=${name}`, "aria-current": name === view ? "page" : "false", onclick }, title)
    }
    this.nav.replaceChildren(...Object.entries(views).map(link))
  }

  part(key, make) {
    if (!this.parts.has(key)) this.parts.set(key, make(this.act.bind(this)))
    return this.parts.get(key)
  }

  showWidgets(widgets) {
    for (const widget of widgets) {
      const [node, update] = this.part(widget.name, (act) => WIDGETS[widget.kind](widget, act))
      if (!node.parentNode) this.controls.append(node)
      node.hidden = widget.hidden ?? false
      const isInHand = this.actions.some((action) => action.kind === "set" && action.name === widget.name)
      if (!isInHand) update(widget)
    }
  }

  showPictures({ columns, captions }) {
    const place = (parent, nodes) => {
      const isSame = nodes.length === parent.children.length && nodes.every((node, k) => node === parent.children[k])
      if (!isSame) parent.replaceChildren(...nodes)
      return parent
    }
    const box = (key, className) => this.part(key, () => [element("div", { className })])[0]
    const caption = (k) => Object.assign(box(`caption ${k}`, "caption"), { innerHTML: captions[k] })
    const isShared = captions.length < columns.length
    const nodes = columns.map((panels, k) => {
      const images = panels.map((panel, row) => {
        const [image, update] = this.part(`picture ${k} ${row}`, picture)
        update(panel)
        return image
      })
      const column = place(box(`column ${k}`, "column"), isShared ? images : [...images, caption(k)])
      column.style.width = `${panels[0].size[0]}em`
      return column
    })
    const pictures = place(box("pictures", "pictures"), nodes)
    place(this.stage, isShared ? [pictures, caption(0)] : [pictures])
  }

  close() {
    this.closed = true
    this.sizes.disconnect()
    this.host.send({ tab: this.tab, closing: true }).catch(() => {})
  }
}
