import type { Action } from '../../kit/action.js';
import { runCommand } from './command.js';
import { release, stepDown } from './step-down.js';
import { startMember, stopMember } from './stop-start.js';

/** The actions that any MongoDB runbook may use without listing them. */
export const MONGODB_ACTIONS: Action[] = [stepDown, release, stopMember, startMember, runCommand];
