import {
  CancellationScope,
  condition,
  getExternalWorkflowHandle,
  makeContinueAsNewFunc,
  proxyActivities,
  setHandler,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import type { CardTarget, PostedCard, SlackActivities } from '../contract/card.js';
import { isFinal } from '../contract/run.js';
import { redrawSignal, runWorkflowId, SLACK_QUEUE, withdrawSignal } from '../contract/temporal.js';

const { postCard, drawCard } = proxyActivities<SlackActivities>({
  taskQueue: SLACK_QUEUE,
  startToCloseTimeout: '5m',
  heartbeatTimeout: '4s',
  retry: { initialInterval: '500ms', maximumInterval: '15s' },
});

/** Most plans are ready within this time, so the notification that people get already says what is asked. */
const PLANNING_GRACE_MS = 1000;
/** Slack allows about 50 updates a minute. */
const REDRAW_INTERVAL_MS = 1200;

/** Keeps a run's card current. It is a workflow of its own so that nothing Slack does can hold up the run. */
export async function card(target: CardTarget, continued?: PostedCard): Promise<void> {
  let changed = false;
  let runClosed = false;
  let urgent = false;
  setHandler(redrawSignal, (now = false) => {
    changed = true;
    urgent ||= now;
  });
  CancellationScope.current().cancelRequested.catch(() => {
    runClosed = true;
  });

  await CancellationScope.nonCancellable(async () => {
    let posted = continued;
    if (!posted) await condition(() => changed || runClosed, PLANNING_GRACE_MS);
    for (;;) {
      posted ??= await place(target);
      if (!posted) return;
      changed = false;
      urgent = false;
      const lastLook = runClosed;
      const drawn = await drawCard(target, posted);
      posted = drawn.card;
      if (posted && isFinal(drawn.state) && (!drawn.unrecorded || lastLook)) return;

      await condition(() => urgent || (runClosed && !isFinal(drawn.state)), REDRAW_INTERVAL_MS);
      // A running step reports through heartbeats, which only looking again can show.
      if (posted && drawn.wakeAt)
        await condition(() => changed || runClosed, Math.max(1, Date.parse(drawn.wakeAt) - Date.now()));
      else if (posted && drawn.state !== 'running') await condition(() => changed || runClosed);
      if (workflowInfo().continueAsNewSuggested && !runClosed)
        await makeContinueAsNewFunc<typeof card>({ memo: posted && { placement: { card: posted } } })(target, posted);
    }
  });
}

async function place(target: CardTarget): Promise<PostedCard | undefined> {
  const placement = await postCard(target);
  upsertMemo({ placement });
  if ('card' in placement) return placement.card;
  const run = getExternalWorkflowHandle(runWorkflowId(target.request), target.execution);
  await run.signal(withdrawSignal, placement.problem).catch(() => undefined);
  return undefined;
}
