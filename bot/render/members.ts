import type { Report } from '../../runbooks/reports/types.js';
import { text } from './blocks.js';

export const describeMembers = (members: Report['members']): string[] =>
  members.map(
    ({ name, role, healthy, summary }) => `${healthy ? '🟢' : '🔴'} *${text(name)}* (${text(role)}): ${text(summary)}`,
  );
