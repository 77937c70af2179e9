/** Ways to choose among the statements that a run sends. */

/** Of each step, gate and the plan: its last change, or its first statement if it changes nothing. */
export function oneOfEachPlace(points) {
  const places = [...new Set(points.map(({ place }) => place))];
  return places.map((place) => {
    const here = points.filter((point) => point.place === place);
    return here.findLast(({ changes, nth }) => changes && nth === 1) ?? here[0];
  });
}

/** The first that matches each pattern, which is tried on "place: statement". */
export const at =
  (...patterns) =>
  (points) =>
    patterns.map((pattern) => {
      const point = points.find(({ name }) => pattern.test(name));
      if (!point)
        throw new Error(`No statement matches ${pattern} among:\n${points.map(({ name }) => name).join('\n')}`);
      return point;
    });

/** One of each place, and every change that this holds for. */
export const withChanges = (holds) => (points) => [
  ...new Set([...oneOfEachPlace(points), ...points.filter((it) => it.changes && holds(it))]),
];
