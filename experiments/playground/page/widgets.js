// The controls. Each one reports what the user did by calling `act`.

function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag)
  for (const [key, value] of Object.entries(properties)) {
    if (key.includes("-") || key === "role") made.setAttribute(key, value)
    else made[key] = value
  }
  made.append(...children)
  return made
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
    const onkeydown = (event) => {
      if (event.key === "Enter") act({ kind: "type", value: input.value })
    }
    const input = element("input", { type: "text", placeholder, onkeydown })
    return [element("label", { className: "text" }, title, input), () => {}]
  },

  button({ name }, act) {
    const button = element("button", { type: "button", onclick: () => act({ kind: "press", name }) })
    return [button, ({ title, disabled }) => Object.assign(button, { textContent: title, disabled })]
  },
}
