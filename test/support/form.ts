import { expect } from 'vitest';
import { inputsOf } from '../../infra/lab/slack/views.js';
import { USERS } from '../../infra/lab/slack/workspace.js';

export const fieldsOf = (world, user = USERS.operator) => inputsOf(world.slack.views.modalOf(user).view);

export async function openForm(world, runbook, cluster, user = USERS.operator) {
  await world.ask('', { user });
  await world.slack.views.fill(user, 'Runbook', [runbook]);
  await expect.poll(() => world.formText(user)).toMatch(/Cluster|operator of no/);
  if (!cluster) return;
  await world.slack.views.fill(user, 'Cluster', [cluster]);
  await expect.poll(() => world.formText(user)).toContain('Reason');
}
