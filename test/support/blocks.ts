import { fc } from './properties.js';

export const cuts = fc.array(fc.nat(), { maxLength: 8 });

/** The bytes as a stream might deliver them. */
export function cutUp(bytes, at) {
  const places = [0, ...at.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
  return places.slice(1).map((end, index) => bytes.subarray(places[index], end));
}
