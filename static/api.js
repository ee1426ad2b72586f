// Calls to the API with the page's login.

const csrfToken = document.querySelector("meta[name=csrf-token]").content;

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// The body is a FormData, or anything else to send as JSON.
export async function call(method, url, body) {
  const headers = { "X-CSRFToken": csrfToken };
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(url, { method, headers, body });
  const answer = response.headers.get("Content-Type") === "application/json" && response.status !== 204
    ? await response.json()
    : null;
  if (!response.ok) throw new ApiError(response.status, answer?.message ?? response.statusText);
  return answer;
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
