import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import Database from 'libsql';
import { expect, onTestFinished, test } from 'vitest';
import { AuditStore } from '../../adapters/audit/store.js';
import { renderRun } from '../../bot/render/card.js';
import { toPlainText } from '../../bot/render/plain-text.js';
import { WORKFLOW_BUNDLE } from '../../infra/paths.js';
import { namesOf } from '../../runbooks/kit/words.js';
import { builtInActions, builtInProbes, builtInRunbooks } from '../../runbooks/registry.js';
import { RunReader } from '../../workflows/client/run-reader.js';
import { FINAL_STATES } from '../../workflows/contract/run.js';

const names = readdirSync('test/histories');
const histories = names.map((name) => JSON.parse(gunzipSync(readFileSync(join('test/histories', name))).toString()));

test('there is a saved history of every runbook succeeding, and of every ending', () => {
  const runs = histories.flatMap(({ workflowId, history }) => {
    const result = history.events.at(-1).workflowExecutionCompletedEventAttributes?.result?.payloads?.[0]?.data;
    const [type, , runbook] = workflowId.split('/');
    return type === 'run' && result ? [{ runbook, state: JSON.parse(atob(result)) }] : [];
  });
  const succeeded = runs.filter(({ state }) => state === 'succeeded').map(({ runbook }) => runbook);
  expect(builtInRunbooks.map(({ name }) => name).filter((name) => !succeeded.includes(name))).toEqual([]);
  expect(new Set(runs.map(({ state }) => state))).toEqual(new Set(FINAL_STATES));
});

test.each(['actions', 'probes'])('the %s that open runs may name are registered, and new ones are listed', (kind) => {
  const released = JSON.parse(readFileSync('test/fixtures/released-names.json', 'utf8'))[kind];
  const registered = kind === 'actions' ? builtInActions() : builtInProbes();
  expect(new Set(namesOf(registered))).toEqual(new Set(released));
});

test('saved histories replay', { timeout: 180_000 }, async () => {
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const errors = [];
  for await (const { error } of Worker.runReplayHistories(
    { workflowBundle: { codePath: WORKFLOW_BUNDLE } },
    histories,
  )) {
    errors.push(error?.message);
  }
  expect(names.length).toBeGreaterThan(0);
  expect(names.map((name, index) => [name, errors[index]])).toEqual(names.map((name) => [name, undefined]));
  expect(errors).toHaveLength(names.length);
});

test('a trail in the first format verifies, shows its run and takes new records', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'dbabot-stored-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, 'audit.db');
  new Database(file).exec(readFileSync('test/fixtures/audit-v1.sql', 'utf8'));

  const audit = await AuditStore.open(file);
  const reader = new RunReader(audit);
  const [{ request }] = (await reader.list(undefined, 1)).runs;
  const { view, records } = await reader.show(await reader.find(request.id));
  expect(toPlainText(renderRun(view))).toMatch(/Make db2 the primary of orders[\s\S]*Succeeded[\s\S]*Write pause/);
  await audit.append({ key: 'new', at: '2030-01-01T00:00:00.000Z', kind: 'test', summary: '', data: null });
  expect(await audit.verify()).toMatchObject({ intact: true, records: records.length + 1 });
  await audit.close();
});
