const find = document.getElementById("find");
if (find) {
  const named = [...document.querySelectorAll("[data-name]")];
  const filter = () => {
    const text = find.value.trim().toLowerCase();
    for (const item of named) item.hidden = !item.dataset.name.toLowerCase().includes(text);
    document.getElementById("no-match").hidden = named.some((item) => !item.hidden);
  };
  find.hidden = false;
  find.addEventListener("input", () => {
    filter();
    document.getElementById("schema").scrollIntoView();
  });
  // A link to a card that the filter hides would lead nowhere.
  document.querySelector(".findings")?.addEventListener("click", () => {
    find.value = "";
    filter();
  });
}
