const main = document.getElementById("api");
SwaggerUIBundle({
  domNode: main,
  url: main.dataset.schema,
  deepLinking: true,
  docExpansion: "none",
  defaultModelsExpandDepth: 0,
  validatorUrl: null,
});
