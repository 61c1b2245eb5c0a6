// Starts Swagger UI. By itself it would call any key authorised.

const checked =
  (authorize, { errActions }) =>
  async (given) => {
    const reply = await fetch("v1/session", { headers: { Authorization: `Bearer ${given.key?.value ?? ""}` } });
    errActions.clear({ authId: "key" });
    if (reply.status !== 401) return authorize(given);
    errActions.newAuthErr({ authId: "key", level: "error", source: "", message: (await reply.json()).error });
  };

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#api",
  validatorUrl: null,
  tryItOutEnabled: true,
  plugins: [() => ({ statePlugins: { auth: { wrapActions: { authorize: checked } } } })],
});
