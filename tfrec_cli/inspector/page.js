const gallery = document.getElementById("gallery");
const chosen = (id) => document.getElementById(id)?.value ?? "";

function filter() {
  const [split, label] = [chosen("split-filter"), chosen("class-filter")];
  let shown = 0;
  for (const card of gallery.children) {
    const inSplit = !split || card.dataset.split === split;
    const inClass = !label || card.dataset.classes.split(" ").includes(label);
    card.hidden = !(inSplit && inClass);
    shown += !card.hidden;
  }
  document.getElementById("shown").textContent = `${shown} of ${gallery.children.length} sampled records`;
  gallery.classList.toggle("plain", document.getElementById("overlays")?.checked === false);
}

if (gallery) {
  document.getElementById("filters").addEventListener("change", filter);
  filter();
}
