import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

/** The package refers to itself by name, which works from the source, from `dist` and from an installed copy. */
export const packageFile: string = createRequire(import.meta.url).resolve('dbabot/package.json');

export const packagePath = (...parts: string[]): string => join(dirname(packageFile), ...parts);

export const CLI: string = packagePath('dist', 'infra', 'cli', 'main.js');
export const WORKFLOW_BUNDLE: string = packagePath('dist', 'workflow-bundle.js');
export const WORKFLOW_INTERCEPTORS: string[] = [packagePath('dist', 'workflows', 'definitions', 'query-guard.js')];
