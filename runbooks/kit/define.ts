import type { Action } from './action.js';
import { anyFailed, must } from './checks.js';
import type { Cluster, EngineName } from './cluster.js';
import { type ClusterReaders, type Engine, probeOn } from './engine.js';
import { type ParameterShape, type Refinement, schemaOf, type ValuesOf } from './parameters.js';
import type { Attachment, Check, Facts, Gate, Plan, Recheck, Step } from './plan.js';
import type { Probe } from './probe.js';
import { type Listing, type Lookup, type Offer, type Runbook, refusal, type Traits } from './runbook.js';
import { behindGates, type Steps, stepsIn } from './steps.js';
import { type Lines, linesIn, list, namesOf } from './words.js';

/** What the servers say. It is read for the plan, and again at each gate. */
export interface Survey<Found> {
  checks: Check[];
  /** What has to be the same at a gate: roles, identities and settings, but no figure that moves. */
  facts?: Facts;
  /** All that the steps need to know. It may be absent once a check has failed. */
  found?: Found;
  /** Why there is nothing to do, if that is so. */
  unchanged?: Lines;
  /** Parameters that the survey has settled. The survey at a gate is given them, and so cannot choose otherwise. */
  chosen?: object;
  /** Lists that go with a refusal. */
  attachments?: Attachment[];
  /** Takes the place of `facts` and `chosen` where a gate needs only a part of the survey. */
  recheck?: Recheck;
}

/** What an approver reads. */
export interface Description {
  /** What happens to each member, a line each. */
  effects: Lines;
  diff?: Plan['diff'];
  /** Shown once more when Approve is pressed. */
  confirm: string;
  risk: string;
  /** What can be undone. */
  reversal: string;
  ifStopped?: Plan['ifStopped'];
  /** For a first gate that allows less than the title says. */
  firstGate?: string;
  attachments?: Attachment[];
}

interface Heading<Shape extends ParameterShape> {
  name: string;
  onGalera?: boolean;
  summary: string;
  /** Parameters as one would type them. */
  example?: string;
  params: Shape;
  /** For a rule that spans parameters. It may return some of them in their one spelling. */
  refine?: Refinement<ValuesOf<Shape>>;
}

export interface Definition<Shape extends ParameterShape, Connections extends ClusterReaders, Found>
  extends Heading<Shape>,
    Traits,
    Pick<Runbook, 'paramsOn'> {
  engine: Engine<Connections>;
  /** Once approved, it does not wait for the cluster's lock: the holder is stopped and abandoned. */
  preempts?: boolean;
  /** Whether it may be approved to cancel a holder of the lock that `yields`. */
  overtakes?(params: ValuesOf<Shape>): boolean;
  survey(params: ValuesOf<Shape>, readers: Connections): Promise<Survey<Found>>;
  title?(params: ValuesOf<Shape>, cluster: Connections['cluster'], found?: Found): string;
  describe(found: Found, params: ValuesOf<Shape>, cluster: Connections['cluster']): Description;
  steps(found: Found, params: ValuesOf<Shape>, cluster: Connections['cluster']): Steps;
  /** They run at the end, however the run ends. */
  cleanUps?(found: Found, params: ValuesOf<Shape>, cluster: Connections['cluster']): Steps;
  /** Its own, beside those that its engine's library has. */
  actions?: Action[];
  /** Those that a `recheck` names. */
  probes?: Probe[];
}

const headingOf = <Shape extends ParameterShape>({
  name,
  onGalera,
  summary,
  example = '',
  params,
  refine,
}: Heading<Shape>): Offer => ({
  name,
  onGalera,
  summary,
  example,
  params: schemaOf(params, refine),
});

export function defineRunbook<Shape extends ParameterShape, Connections extends ClusterReaders, Found>(
  definition: Definition<Shape, Connections, Found>,
): Runbook {
  const { name, engine, actions = [], probes = [] } = definition;
  const { urgent, single, readsOnly, lockless, yields, causes } = definition;
  const surveyAgain = probeOn(engine, name, definition.survey);
  return {
    ...headingOf(definition),
    engine: engine.name,
    ...{ urgent, single, readsOnly, lockless, yields, causes },
    paramsOn: definition.paramsOn,
    actions,
    probes: namesOf(probes).includes(surveyAgain.name) ? probes : [surveyAgain, ...probes],
    plan: (params, cluster) =>
      engine.read(cluster, (readers) => makePlan(definition, params as ValuesOf<Shape>, readers, surveyAgain)),
  };
}

async function makePlan<Shape extends ParameterShape, Connections extends ClusterReaders, Found>(
  definition: Definition<Shape, Connections, Found>,
  params: ValuesOf<Shape>,
  readers: Connections,
  surveyAgain: Probe<ValuesOf<Shape>>,
): Promise<Plan> {
  const { cluster } = readers;
  const { checks, facts = {}, found, unchanged, chosen, ...survey } = await definition.survey(params, readers);
  const title = definition.title?.(params, cluster, found) ?? `${definition.name} on ${cluster.name}`;
  if (anyFailed(checks)) return { ...refusal(title, checks), attachments: survey.attachments };
  if (unchanged) return { ...refusal(title, checks), effects: linesIn(unchanged) };
  if (found === undefined) throw new Error(`The survey of ${definition.name} gave no failed check, and no found.`);

  const { effects, confirm, firstGate = title, ...words } = definition.describe(found, params, cluster);
  const recheck = survey.recheck ?? surveyAgain.expects({ ...params, ...chosen }, facts);
  const { preempts, lockless } = definition;
  const gate: Gate = { title: firstGate, confirm, ...recheck, onRefusal: 'undo', preempts };
  const marked = (all: Step[]): Step[] => (lockless ? all.map(withoutLock) : all);
  const steps = marked(behindGates(gate, definition.steps(found, params, cluster), cluster));
  const matters = (member: string, id: string): boolean =>
    steps.some(({ members }) => members.includes(member)) ||
    Object.values(recheck.facts).some((fact) => fact.includes(id));
  return {
    title,
    effects: linesIn(effects),
    ...words,
    checks,
    steps,
    overtakes: definition.overtakes?.(params),
    always: marked(stepsIn(definition.cleanUps?.(found, params, cluster), cluster)),
    retryGate: {
      title: 'Try the failed step again',
      confirm: steps.some(({ once }) => once)
        ? 'A step that is not repeatable runs again in full. Make sure that it has not taken effect.'
        : 'The step looks at the servers first and does only what is still missing.',
      ...(await definition.engine.retryCheck(readers, matters)),
      onRefusal: 'undo',
    },
  };
}

const withoutLock = (step: Step): Step => ({
  ...step,
  lockless: true,
  gate: step.gate && { ...step.gate, lockless: true },
});

export function defineLookup<Shape extends ParameterShape>(
  definition: Heading<Shape> & {
    engine?: EngineName;
    look(params: ValuesOf<Shape>, cluster: Cluster): Promise<Listing>;
  },
): Lookup {
  return { ...headingOf(definition), engine: definition.engine, look: definition.look as Lookup['look'] };
}

/** One name for a procedure that each engine has. Help shows the first, which has every parameter. */
export const onEitherEngine = (forMysql: Runbook, forMongodb: Runbook): Runbook => ({
  ...forMysql,
  engine: undefined,
  actions: [...forMysql.actions, ...forMongodb.actions],
  probes: [...forMysql.probes, ...forMongodb.probes],
  async plan(params, cluster) {
    if (cluster.engine === 'mysql') return forMysql.plan(params, cluster);
    const known = Object.keys(forMongodb.params.shape);
    const stray = Object.keys(params).find((name) => params[name] !== undefined && !known.includes(name));
    if (!stray) return forMongodb.plan(params, cluster);
    return refusal(`${forMongodb.name} on ${cluster.name}`, [
      must('Parameters for MongoDB', undefined, false, {
        problem: 'A parameter is not for MongoDB',
        expected: `only ${list(known.map((name) => `${name}=`))}`,
        seen: `${stray}=, which is for MySQL`,
        remedy: 'Leave it out.',
      }),
    ]);
  },
});
