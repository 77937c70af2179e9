import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';

/** Leaves out what names the machine that a history was made on. */
function anonymous(key, value) {
  if (/^(stackTrace|identity|retryLastWorkerIdentity|lastWorkerIdentity)$/.test(key)) return undefined;
  return key === 'name' && typeof value === 'string' ? value.replace(/^\d+@.*-/, 'worker-') : value;
}

/** See "What earlier releases stored" in docs/reference/development.md. */
export async function saveHistories(world, folder) {
  for (const { workflowId, runId, type } of await world.workflows()) {
    const history = await world.client.workflow.getHandle(workflowId, runId).fetchHistory();
    const ending = history.events.at(-1).workflowExecutionCompletedEventAttributes?.result?.payloads?.[0]?.data;
    const name = [
      type,
      ...(type === 'run' ? [workflowId.split('/')[2], ending && JSON.parse(ending)] : []),
      history.events.length,
    ]
      .filter(Boolean)
      .join('-');
    await writeFile(
      join(folder, `${name}.json.gz`),
      gzipSync(JSON.stringify({ workflowId, history: JSON.parse(historyToJSON(history), anonymous) })),
    );
  }
}
