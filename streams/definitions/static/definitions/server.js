// Asks the server. Whatever goes wrong comes back as `{ refused }`, in words for the user.

let token = document.querySelector("[name=csrfmiddlewaretoken]")?.value;

const LOGGED_OUT = { refused: "Your login has expired. Log in again in another tab, then go on here.", loggedOut: true };

// A new login has a new token.
async function renewToken() {
  const response = await fetch(location.href, { headers: { "X-Live": "1" }, redirect: "manual" });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  token = page.querySelector("[name=csrfmiddlewaretoken]")?.value;
}

function send(url, body) {
  const headers = { "Content-Type": "application/json", "X-CSRFToken": token };
  return fetch(url, { method: "POST", headers, body, redirect: "manual" });
}

export async function ask(url, question) {
  const body = JSON.stringify(question);
  try {
    let response = token && (await send(url, body));
    if (!response || response.status === 403) {
      await renewToken();
      response = token && (await send(url, body));
    }
    if (!response || response.type === "opaqueredirect") {
      token = undefined;
      return LOGGED_OUT;
    }
    if (response.ok) return await response.json();
    const reasons = { 403: "You no longer have the right to do this.", 404: "This has been deleted, or is no longer yours to see." };
    return { refused: reasons[response.status] ?? `The server answered with error ${response.status}.` };
  } catch {
    return { refused: "The server cannot be reached. Try again in a moment." };
  }
}
