// The web server cuts off an upload past the limit before any page can say why. So it is refused here, unsent.
for (const input of document.querySelectorAll("input[type=file][data-most-bytes]")) {
  const { mostBytes, mostFiles = 1 } = input.dataset;
  input.addEventListener("change", () => {
    const files = [...input.files];
    // The limit is on the whole request, in which each file has a heading.
    const bytes = files.reduce((sum, file) => sum + file.size + 2000, 2000);
    const help = document.getElementById(`${input.id}_helptext`).textContent;
    input.setCustomValidity(bytes > mostBytes || files.length > mostFiles ? `This is too much for one upload. ${help}` : "");
    input.reportValidity();
  });
}
