// What the server understood of some images, and what it assumed.

// A list item for each note of these answers. A note that several of them make is said once.
export function noteItems(answers) {
  const notes = new Map();
  for (const { text, first, count } of answers.flatMap((answer) => answer.notes)) {
    const earlier = notes.get(text) ?? { first, count: 0 };
    notes.set(text, { ...earlier, count: earlier.count + count });
  }
  return [...notes].map(([text, { first, count }]) => {
    const textContent = `${first}${count > 1 ? ` and ${count - 1} more` : ""}: ${text}`;
    return Object.assign(document.createElement("li"), { textContent });
  });
}
