/** Reads a YAML runbook, and says by line and key what is wrong with it. */

import { readTemplate } from '../../adapters/mysql/placeholders.js';
import { parameterName } from '../../adapters/parameter-name.js';
import { parseDuration } from '../../adapters/units.js';
import { didYouMean } from '../../runbooks/kit/nearest.js';
import { type Parameter, type ParameterShape, param } from '../../runbooks/kit/parameters.js';
import type { Lookup, Runbook } from '../../runbooks/kit/runbook.js';
import { placeholdersIn } from '../../runbooks/mongodb/lib/command.js';
import { runbookFrom } from '../../runbooks/team/from-yaml.js';
import { lookupFrom } from '../../runbooks/team/lookup.js';
import { faultOfName, faultOfParameterName } from '../../runbooks/team/names.js';
import type { Deed, StatementText, Written, WrittenStep } from '../../runbooks/team/written.js';
import { type RunbookKeys, runbookSchema } from './runbook-schema.js';
import type { ConfigSource, KeyPath, Problem } from './source.js';
import { describeIssue, flag } from './values.js';

type StepKeys = RunbookKeys['steps'][number];
type StatementKeys = Pick<StepKeys, 'sql' | 'command' | 'db' | 'run'>;

const ROLES = ['primary', 'replicas', 'all'];

export function readYamlRunbook(source: ConfigSource): Runbook | Lookup {
  const { data, error } = runbookSchema.safeParse(source.values(() => false));
  if (!data) throw source.error(error.issues.flatMap((issue) => describeIssue(issue, source)));
  const reader = new RunbookReader(data, source);
  const written = reader.read();
  if (reader.problems.length > 0) throw source.error(reader.problems);
  return written.query ? lookupFrom(written, written.query) : runbookFrom(written);
}

class RunbookReader {
  readonly problems: Problem[] = [];
  private readonly params: ParameterShape = {};

  constructor(
    private readonly file: RunbookKeys,
    private readonly source: ConfigSource,
  ) {}

  read(): Written {
    const { name, summary, engine, params, checks, steps, query, on, db } = this.file;
    this.refuse(['name'], faultOfName(name));
    for (const [typed, keys] of Object.entries(params)) this.addParameter(typed, keys);
    if (query === undefined && steps.length === 0) this.refuse(['steps'], 'at least one step, or else a query');
    if (query !== undefined && steps.length + checks.length > 0)
      this.refuse(['query'], 'either a query, or checks and steps');
    if (query === undefined && on !== undefined)
      this.refuse(['on'], 'on in each step and check, since this one is for a query');
    return {
      name,
      summary,
      engine,
      params: this.params,
      folder: this.source.resolve('.'),
      checks: checks.map((check, index) => ({
        ...check,
        ...this.statement(check, ['checks', index]),
        on: this.target(check.on, ['checks', index, 'on']),
      })),
      steps: steps.map((step, index) => this.step(step, ['steps', index])),
      query:
        query === undefined
          ? undefined
          : { on: this.target(on ?? 'primary', ['on']), db, text: this.text(query, ['query']) },
    };
  }

  private refuse(path: KeyPath, expected: string | false | undefined): void {
    if (expected) this.problems.push({ path, message: `expected ${expected}` });
  }

  private addParameter(typed: string, keys: RunbookKeys['params'][string]): void {
    const [name, at] = [parameterName(typed), (...key: string[]): KeyPath => ['params', typed, ...key]];
    const { type, help, min, max, choices = [], optional } = keys;
    const isTaken = [...ROLES, 'without', ...Object.keys(this.params)].includes(name);
    this.refuse(at(), faultOfParameterName(name) ?? (isTaken && `another name, since ${name} has a meaning already`));
    this.refuse(
      at('choices'),
      (type === 'choice') !== choices.length > 0 && 'choices if the type is choice, and only then',
    );
    for (const [key, bound] of Object.entries({ min, max })) {
      if (bound === undefined) continue;
      if (type === 'integer') this.refuse(at(key), !/^-?\d{1,15}$/.test(bound) && 'a whole number');
      else if (type === 'duration')
        this.refuse(at(key), parseDuration(bound) === undefined && 'a duration, such as 5min');
      else this.refuse(at(key), `no ${key}, which is for an integer or a duration`);
    }
    const number = (bound?: string): number | undefined => (bound === undefined ? undefined : Number(bound));
    const parameter: Parameter<unknown> =
      type === 'integer'
        ? param.integer(help, { min: number(min), max: number(max) })
        : type === 'duration'
          ? param.duration(help, { min, max })
          : type === 'choice'
            ? param.choice(help, choices)
            : type === 'member'
              ? param.member(help, { destructive: true })
              : param[type](help);
    this.params[name] =
      keys.default === undefined ? (optional ? parameter.optional() : parameter) : parameter.default(keys.default);
    if (keys.default !== undefined)
      this.refuse(at('default'), parameter.schema.safeParse(keys.default).error?.issues[0]?.message);
  }

  private target(typed: string, path: KeyPath): string {
    const name = parameterName(typed.replace(/^:/, ''));
    const known = [
      ...ROLES,
      ...Object.keys(this.params).filter((each) => this.params[each]?.info.kind.startsWith('member')),
    ];
    this.refuse(path, !known.includes(name) && `one of: ${known.join(', ')}.${didYouMean(name, known)}`);
    return name;
  }

  private text(written: StatementText, path: KeyPath): StatementText {
    const isSql = typeof written === 'string';
    if (isSql !== (this.file.engine === 'mysql')) {
      this.refuse(path, `${isSql ? 'a command' : 'SQL'}, since the engine is ${this.file.engine}`);
      return written;
    }
    const { names, problem } = isSql ? readTemplate(written) : { names: placeholdersIn(written), problem: undefined };
    const known = Object.keys(this.params);
    const unknown = names.find((name) => !known.includes(name));
    this.refuse(
      path,
      problem ?? (unknown && `a parameter for :${unknown}, under params.${didYouMean(unknown, known)}`),
    );
    // In quotes it would be compared as that very text, and match nothing.
    const quoted = isSql && /['"`]%?:([a-z]\w*)%?['"`]/i.exec(written)?.[1];
    this.refuse(
      path,
      quoted && known.includes(parameterName(quoted)) && `:${quoted} without quotes, since it is bound as a value`,
    );
    return isSql ? written : (this.source.typedAt(path) as StatementText);
  }

  private statement(
    { sql, command, db = this.file.db }: StatementKeys,
    path: KeyPath,
  ): { text: StatementText; db?: string } {
    const key = this.file.engine === 'mysql' ? 'sql' : 'command';
    if (sql === undefined && command === undefined) this.refuse([...path, key], `${key}, which is missing`);
    const texts = Object.entries({ sql, command }).flatMap(([name, text]) =>
      text === undefined ? [] : [this.text(text, [...path, name])],
    );
    return { text: texts[0] ?? '', db };
  }

  private deed(keys: StatementKeys, path: KeyPath): Deed {
    if (!keys.run) return this.statement(keys, path);
    this.refuse([...path, 'run'], (keys.sql ?? keys.command) !== undefined && 'either a program or a statement');
    const pasted = keys.run.find(
      (word) => word.startsWith(':') && Object.hasOwn(this.params, parameterName(word.slice(1))),
    );
    this.refuse([...path, 'run'], pasted && `no ${pasted}. A program finds its parameters in DBABOT_PARAM_… variables`);
    return { run: keys.run };
  }

  private step(keys: StepKeys, path: KeyPath): WrittenStep {
    const { title, undo, approve, repeat, waitUntil, timeout, db } = keys;
    const acts = !waitUntil || (keys.sql ?? keys.command ?? keys.run) !== undefined;
    const on = this.target(keys.on, [...path, 'on']);
    const at = (key: string): KeyPath => [...path, key];
    this.refuse(at('undo'), !acts && undo && 'no undo, since this step only waits');
    this.refuse(at('repeat'), repeat && (keys.run || !acts) && 'a statement to repeat');
    this.refuse(at('repeatable'), repeat && keys.repeatable === false && 'true, which repeat implies');
    this.refuse(
      at('timeout'),
      timeout !== undefined && !keys.run && !waitUntil && 'no timeout, which is for run and waitUntil',
    );
    const asks = flag.safeParse(approve).data;
    return {
      title,
      on,
      deed: acts ? this.deed(keys, path) : undefined,
      undo:
        undo && (/^(not-needed|none)$/i.test(undo.sql ?? '') ? 'not-needed' : this.deed({ db, ...undo }, at('undo'))),
      approve: asks === undefined ? approve : asks ? `Next: ${title}.` : undefined,
      repeatable: keys.repeatable ?? repeat !== undefined,
      untilNoRows: repeat !== undefined,
      waitUntil: waitUntil && { ...waitUntil, ...this.statement({ db, ...waitUntil }, at('waitUntil')), on },
      timeoutMs: timeout,
    };
  }
}
