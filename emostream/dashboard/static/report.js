// The two controls of the situation report.

const markdown = new URL(location);
markdown.searchParams.set("format", "markdown");
document.getElementById("markdown").href = markdown;
document.getElementById("print").addEventListener("click", () => print());
