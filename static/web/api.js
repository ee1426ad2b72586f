// Calls to the API with the page's login.

const { root, author } = document.body.dataset;
let csrfToken = document.querySelector("meta[name=csrf-token]").content;

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// The body is a FormData, or anything else to send as JSON. Options go to `fetch`.
export async function call(method, url, body, options = {}) {
  const headers = { "X-CSRFToken": csrfToken };
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(url, { method, headers, body, ...options });
  const answer = response.headers.get("Content-Type") === "application/json" && response.status !== 204
    ? await response.json()
    : null;
  if (!response.ok) throw new ApiError(response.status, answer?.message ?? response.statusText);
  return answer;
}

// A call that gives up on a dead link, and carries on once this page's user has logged in again elsewhere.
// Under anyone else's login it fails with status 409.
export async function callAsAuthor(method, url, body) {
  const attempt = async (...request) => {
    const answer = await call(...request, { signal: AbortSignal.timeout(20_000) });
    if (!answer) throw new Error("Something other than SkySieve answered."); // a hotel's login page, say
    return answer;
  };
  try {
    return await attempt(method, url, body);
  } catch (error) {
    if (error.status !== 400 && error.status !== 403) throw error;
    const login = await attempt("GET", `${root}/api/v1/page-login`, null);
    if (login.author !== author) throw new ApiError(409, "Someone else is logged in now.");
    csrfToken = login.csrf_token;
    return attempt(method, url, body);
  }
}

export const projectApi = (project) => `${root}/api/v1/projects/${encodeURIComponent(project)}`;

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
