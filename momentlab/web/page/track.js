// Where a thing is between the sampled frames that show it.

const SIDES = ["x0", "y0", "x1", "y1"];
const ROUNDING_SECONDS = 0.002;

/** The box at a time, or null if the sampled frame nearest to it has none. Each box has its frame's span. */
export function boxAt(boxes, seconds) {
  const holds = (box) => box.start_seconds - ROUNDING_SECONDS <= seconds && seconds <= box.end_seconds + ROUNDING_SECONDS;
  const place = boxes.findIndex(holds);
  if (place < 0) return null;
  const box = boxes[place];
  const touches = (other) => other && Math.max(other.start_seconds - box.end_seconds, box.start_seconds - other.end_seconds) <= ROUNDING_SECONDS;
  const direction = seconds < box.time_seconds ? -1 : 1;
  // Beside a gap, the box keeps the motion that it has on its other side.
  const neighbour = [boxes[place + direction], boxes[place - direction]].find(touches);
  if (!neighbour) return box;
  const share = (seconds - box.time_seconds) / (neighbour.time_seconds - box.time_seconds);
  const moved = (side) => Math.min(1, Math.max(0, box[side] + share * (neighbour[side] - box[side])));
  return Object.fromEntries(SIDES.map((side) => [side, moved(side)]));
}
