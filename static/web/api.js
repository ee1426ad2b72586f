// Calls to the API with the page's login.

const { root, author } = document.body.dataset;
let csrfToken = document.querySelector("meta[name=csrf-token]").content;

const UNREACHABLE = "The server cannot be reached. Check your connection, and try again.";
const LOGGED_OUT = "Your login has ended. Log in again in another tab, and then try again here.";
const fromProxy = (status) =>
  status === 413
    ? "That is more than the server's proxy takes at once. Send less, or ask an admin to raise its limit."
    : `The server is not answering as it should (error ${status}). Try again in a moment.`;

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
  const response = await fetch(url, { method, headers, body, ...options }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(UNREACHABLE, { cause: error });
  });
  const answer = response.headers.get("Content-Type") === "application/json" && response.status !== 204
    ? await response.json()
    : null;
  if (response.status === 401) throw new ApiError(401, LOGGED_OUT);
  if (!response.ok) throw new ApiError(response.status, answer?.message ?? fromProxy(response.status));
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
