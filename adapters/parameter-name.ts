/** As the grammar reads a name: in lower case, and with a dash for an underscore. */
export const parameterName = (typed: string): string => typed.toLowerCase().replaceAll('_', '-');
