// Calls to the server. An error's `status` is 0 when no answer came.

export function address(route, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  return new URL(`/api/${route}?${new URLSearchParams(pairs)}`, location.origin).href;
}

export async function request(url, options) {
  const response = await fetch(url, options).catch(() => null);
  if (response?.ok) return response;
  const detail = (await response?.json().catch(() => null))?.detail;
  const fallback = response ? `the server answered ${response.status}; see its terminal` : "the server does not answer";
  throw Object.assign(new Error(typeof detail === "string" ? detail : fallback), { status: response?.status ?? 0 });
}

export const get = async (route, query) => (await request(address(route, query))).json();

export async function post(route, query, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await request(address(route, query), options)).json();
}
