import { expect } from 'vitest';
import { toPlainText } from '../../bot/render/plain-text.js';
import { displayName } from '../../infra/lab/slack/workspace.js';
import { pollUntil } from '../../runbooks/kit/wait.js';
import { isFinal } from '../../workflows/contract/run.js';

export const textOf = (message) => toPlainText(message.blocks, displayName);

const PATIENCE_MS = 90_000;

export async function until(what, holds) {
  if (!(await pollUntil(async () => Boolean(await holds()), PATIENCE_MS)))
    throw new Error(`Waited in vain for ${what()}`);
}

/** A run as its card and the audit trail show it. A subclass has the `card`, and can `press` its buttons. */
export class Run {
  get state() {
    return this.card.metadata.event_payload.state;
  }

  get text() {
    return textOf(this.card);
  }

  /** Fails at once, with the card's text, if the run ends in another state. */
  async reaches(state) {
    await until(
      () => `${state}. The card says:\n${this.text}`,
      () => this.state === state || isFinal(this.state),
    );
    expect(this.state, this.text).toBe(state);
    return this;
  }

  async shows(pattern) {
    await until(
      () => `${pattern}. The card says:\n${this.text}`,
      () => pattern.test(this.text) || isFinal(this.state),
    );
    expect(this.text).toMatch(pattern);
  }

  async approve() {
    await this.reaches('awaiting-approval');
    await this.press('approve');
    return this;
  }

  /** Waits for the later gate whose title begins so, and approves it. */
  async approveAt(title) {
    await this.shows(new RegExp(`Next: ${title}`));
    return this.approve();
  }

  records(...kinds) {
    return this.world.audit.find({ run: this.id, kinds: kinds.length > 0 ? kinds : undefined });
  }

  async statements() {
    return (await this.records('outcome')).flatMap(({ data }) =>
      data.statements.map(({ member, sql }) => `${member}: ${sql}`),
    );
  }

  async figure(label) {
    const [{ data }] = await this.records('finished');
    return [...data.steps, ...data.cleanUps]
      .flatMap(({ outcome }) => outcome?.figures ?? [])
      .find((figure) => figure.label === label);
  }
}
