inline constexpr TransposedOptionWriters transposed_option_writers{
    write_transposed<Encoding::sloped>, write_transposed<Encoding::rounded>};
