// The dark or light theme: the system's, until the user picks one. Not a module, so it runs before any paint.
{
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const apply = () => {
    root.dataset.bsTheme = localStorage.getItem("skysieve:theme") ?? (system.matches ? "dark" : "light");
    root.classList.toggle("dark-mode", root.dataset.bsTheme === "dark"); // for Swagger UI, on the API's page
  };
  apply();
  system.addEventListener("change", apply);
  addEventListener("storage", apply);
  addEventListener("click", (event) => {
    for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = menu.contains(event.target);
    if (!event.target.closest("#theme")) return;
    localStorage.setItem("skysieve:theme", root.dataset.bsTheme === "dark" ? "light" : "dark");
    apply();
  });
}
