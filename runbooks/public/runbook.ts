/** `dbabot/runbook`. What is exported here is promised for ever. */

export { Reverted } from '../kit/action.js';
export { must, should } from '../kit/checks.js';
export { type Description, defineRunbook, type Survey } from '../kit/define.js';
export { hook } from '../kit/hooks.js';
export { param } from '../kit/parameters.js';
export type { Check, Outcome, Step } from '../kit/plan.js';
export type { Roles } from '../kit/statement.js';
export { approve, type Steps } from '../kit/steps.js';
