/** Lists that are too long for a plan. The plan keeps each one's digest, so approving the plan approves the list. */
import { digest } from '../../adapters/signer.js';
import type { Attachment, Plan, Table } from './plan.js';

export const attach = (name: string, title: string, table: Table): Attachment => ({
  name,
  title,
  digest: digest(table),
  table,
});

/** The plan as it goes to Temporal. */
export const withoutTables = (plan: Plan): Plan =>
  plan.attachments ? { ...plan, attachments: plan.attachments.map(({ table: _, ...attachment }) => attachment) } : plan;
