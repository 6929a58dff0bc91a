// A picture that reports taps and drags, in the units of its own axes.

const TAP_PIXELS = { mouse: 4, pen: 8, touch: 10 } // a pointer that moves less is a click
const REACH = { mouse: 0.03, pen: 0.04, touch: 0.06 } // of a picture's side, to pick a point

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
