// Withdrawing consent drops the reader's token, so the next page has a new reader.
document.getElementById("start-again").addEventListener("click", () => {
  document.getElementById("nextread").dataset.consent = "no";
  setTimeout(() => location.assign("/"));
});
