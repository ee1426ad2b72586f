// Swagger UI, trying requests with the page's own login.

const domNode = document.getElementById("docs");
const csrfToken = document.querySelector("meta[name=csrf-token]").content;

SwaggerUIBundle({
  domNode,
  url: domNode.dataset.spec,
  deepLinking: true,
  validatorUrl: null, // or it would send our address to swagger.io
  requestInterceptor(request) {
    // Swagger UI sends a form's empty fields, which our endpoints would take for values.
    if (request.body instanceof FormData) {
      for (const [name, value] of [...request.body]) if (value === "") request.body.delete(name);
    }
    return { ...request, headers: { ...request.headers, "X-CSRFToken": csrfToken } };
  },
});
