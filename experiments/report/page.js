// What every page has: the theme, the list of sections, and saving a plot.
"use strict";
document.getElementById("theme").onclick = () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
};

// The address holds the view of the episodes, which a jump to a section must not wipe.
for (const link of document.querySelectorAll("nav a")) {
  link.onclick = (event) => {
    event.preventDefault();
    const section = document.querySelector(link.hash);
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  };
}

// Away from the page, a plot needs its own paper, and a heading that says what it is of.
for (const button of document.querySelectorAll("figure .save")) {
  button.onclick = () => {
    const drawing = button.closest("figure").querySelector("svg").cloneNode(true);
    const lines = [button.closest("section").dataset.subject, drawing.getAttribute("aria-label")];
    const { width, height } = drawing.viewBox.baseVal;
    const top = 36;
    const prepend = (tag, attributes, text = "") => {
      const element = document.createElementNS(drawing.namespaceURI, tag);
      for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
      element.textContent = text;
      drawing.prepend(element);
    };
    lines.forEach((line, row) => prepend("text", {
      x: 6, y: 14 * (row + 1) - top, "font-family": "sans-serif", "font-weight": row ? 400 : 700,
      "font-size": Math.min(11, (1.6 * width) / line.length),
    }, line));
    prepend("rect", { y: -top, width, height: height + top, fill: "#fff" });
    prepend("title", {}, lines.join(": "));
    drawing.setAttribute("viewBox", `0 ${-top} ${width} ${height + top}`);
    drawing.setAttribute("height", `${height + top}pt`);
    const file = new XMLSerializer().serializeToString(drawing).replace(/var\(--\w+, (#\w+)\)/g, "$1");
    const link = document.createElement("a");
    link.href = `data:image/svg+xml,${encodeURIComponent(file)}`;
    link.download = `${lines.join(" - ")}.svg`;
    link.click();
  };
}
