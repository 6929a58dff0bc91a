// The playground's page. It builds controls, sends what the user does, and shows the answer.
// tabs.py answers. `startPage` is for `marginlab play`, and the default export is for notebooks.

const STALE_MS = 300 // after which an outdated picture fades
const SILENT_MS = 12000 // after which a missing answer is explained
const HEARTBEAT_MS = 2000
const TAP_PIXELS = { mouse: 4, pen: 8, touch: 10 } // a pointer that moves less is a click
const REACH = { mouse: 0.03, pen: 0.04, touch: 0.06 } // of a picture's side, to pick a point

function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag)
  for (const [key, value] of Object.entries(properties)) {
    if (key.includes("-") || key === "role") made.setAttribute(key, value)
    else made[key] = value
  }
  made.append(...children)
  return made
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text // or a screen reader would repeat it
}

// Each kind of widget returns its element, and a function that brings it up to date.
const WIDGETS = {
  choice({ name, title }, act) {
    const select = element("select", { "aria-label": title, onchange: () => act({ kind: "set", name, value: select.value }) })
    const update = ({ options, value }) => {
      if (`${options}` !== `${[...select.options].map((option) => option.value)}`) {
        select.replaceChildren(...options.map((option) => new Option(option, option)))
      }
      select.value = value
    }
    return [element("label", { className: "choice" }, title, select), update]
  },

  several({ name, title, options }, act) {
    const ticked = () => boxes.filter((box) => box.checked).map((box) => box.value)
    const onchange = () => act({ kind: "set", name, value: `${ticked()}` })
    const boxes = options.map((value) => element("input", { type: "checkbox", value, onchange }))
    const labels = boxes.map((box) => element("label", {}, box, ` ${box.value}`))
    const update = ({ value }) => boxes.forEach((box) => (box.checked = value.split(",").includes(box.value)))
    return [element("fieldset", {}, element("legend", {}, title), ...labels), update]
  },

  // The input counts stops. What is shown, and what a screen reader says, is the value itself.
  slider({ name, title }, act) {
    let values = []
    const number = element("b")
    const say = (value) => {
      number.textContent = Number(value).toLocaleString("en", { maximumSignificantDigits: 8 })
      input.setAttribute("aria-valuetext", number.textContent)
    }
    const oninput = () => {
      say(values[input.value])
      act({ kind: "set", name, value: `${values[input.value]}` }, name)
    }
    const input = element("input", { type: "range", min: 0, "aria-label": title, oninput })
    const update = ({ stops, value }) => {
      const away = (values = stops).map((stop) => Math.abs(stop - value))
      input.max = stops.length - 1
      input.value = away.indexOf(Math.min(...away))
      say(value)
    }
    return [element("label", { className: "slider" }, `${title}: `, number, input), update]
  },

  text({ title, placeholder }, act) {
    const onkeydown = (event) => event.key === "Enter" && act({ kind: "type", value: input.value })
    const input = element("input", { type: "text", placeholder, onkeydown })
    return [element("label", { className: "text" }, title, input), () => {}]
  },

  button({ name }, act) {
    const button = element("button", { type: "button", onclick: () => act({ kind: "press", name }) })
    return [button, ({ title, disabled }) => Object.assign(button, { textContent: title, disabled })]
  },
}

// A picture that reports taps and drags, in the units of its own axes.
function picture(act) {
  const image = element("img", { draggable: false })
  let panel, grip
  const place = (event) => {
    const box = image.getBoundingClientRect()
    const [left, bottom, width, height] = panel.frame
    const [x0, x1, y0, y1] = panel.limits
    const across = ((event.clientX - box.left) / box.width - left) / width
    const up = ((box.bottom - event.clientY) / box.height - bottom) / height
    return [x0 + across * (x1 - x0), y0 + up * (y1 - y0)]
  }
  const report = (kind, event, more, gesture) =>
    act({ kind, panel: panel.name, to: place(event), reach: REACH[event.pointerType] ?? REACH.mouse, ...more }, gesture)

  image.onpointerdown = (event) => {
    if (!panel.pointer || !event.isPrimary || event.button) return
    image.setPointerCapture(event.pointerId)
    grip = { down: event, from: place(event), first: true }
  }
  image.onpointermove = (event) => {
    if (!grip || !event.isPrimary || panel.pointer !== "drag") return
    const moved = Math.hypot(event.clientX - grip.down.clientX, event.clientY - grip.down.clientY)
    if (grip.first && moved < (TAP_PIXELS[event.pointerType] ?? TAP_PIXELS.mouse)) return
    report("drag", event, { from: grip.from, first: grip.first }, grip)
    Object.assign(grip, { from: place(event), first: false })
  }
  image.onpointerup = (event) => {
    if (!event.isPrimary) return
    if (grip?.first) report("tap", grip.down)
    grip = null
  }
  image.onpointercancel = () => (grip = null)

  const update = (shown) => {
    panel = shown
    Object.assign(image, { src: shown.address, alt: shown.description })
    Object.assign(image.style, { width: `${shown.size[0]}em`, height: `${shown.size[1]}em` })
    Object.assign(image.dataset, { name: shown.name, pointer: shown.pointer, frame: shown.frame, limits: shown.limits })
  }
  return [image, update]
}

function download({ name, content }) {
  const address = URL.createObjectURL(new Blob([Uint8Array.from(atob(content), (byte) => byte.charCodeAt(0))]))
  element("a", { href: address, download: name }).click()
  setTimeout(() => URL.revokeObjectURL(address), 60000)
}

// `host` has `send(request)`, the first `query`, the `height()` that there is, and the sentence
// for when it is `silent`. It may have `moved(query, title)`.
class Playground {
  tab = Math.random().toString(36).slice(2)
  actions = [] // done by the user, and not yet answered
  earlier = [] // the addresses that Undo goes back to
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
    const header = element("header", {}, this.nav, this.undo, save("Save SVG", "svg"), save("Save PNG", "png"), this.animation, python)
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
      const answer = await this.host.send({ tab: this.tab, query, actions, idle: !actions.length, room: this.room() })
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
    this.stage.setAttribute("aria-busy", true)
    setText(this.status, sentence)
  }

  disconnected() {
    this.lost = true
    this.outdated("The connection to marginlab is lost. This page will go on once `marginlab play` runs again.")
    this.timer = setTimeout(() => (this.actions.length ? this.ask() : this.act({ kind: "redraw" })), HEARTBEAT_MS / 2)
  }

  show(answer, actions) {
    const changes = actions.filter((action) => action.kind !== "go" && action.kind !== "redraw")
    if (changes.some((action) => action.undoable)) this.before = this.query
    if (changes.length && this.before !== undefined && this.before !== answer.query) {
      this.earlier.push(this.before)
      this.before = undefined
    }
    if (answer.view !== this.view) this.open(answer)
    if (changes.length || actions[0]?.kind === "go" || answer.remark) this.remark = answer.remark
    this.query = answer.query
    this.host.moved?.(answer.query, answer.views[answer.view])
    this.undo.disabled = !this.earlier.length
    this.showWidgets(answer.widgets)
    this.showPictures(answer)
    setText(this.python, answer.python)
    setText(this.status, `${this.remark ?? ""} ${answer.message}`.trim())
    answer.files.forEach(download)
    this.stage.classList.remove("stale")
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
        this.act({ kind: "go", query: `view=${name}` })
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
    if (location.search !== `?${query}`) writing = setTimeout(() => history.replaceState(null, "", `?${query}`), 150)
  }
  const silent = "marginlab has not answered yet. The first fit of a kind may have to be compiled."
  const page = new Playground(parent, { send, moved, silent, query: location.search.slice(1), height: () => innerHeight })
  addEventListener("resize", () => page.resized())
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
    const silent = "The notebook's kernel has not answered. It may be busy. If it was restarted, run this cell again."
    const page = new Playground(el, { send, silent, query: model.get("query"), height: () => model.get("height") })
    page.root.classList.add("in-notebook")
    page.root.addEventListener("keydown", (event) => event.stopPropagation()) // not the notebook's shortcuts
    page.root.dataset.lmSuppressShortcuts = true
    return () => page.close()
  },
}
