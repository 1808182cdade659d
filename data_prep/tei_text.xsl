<?xml version="1.0" encoding="UTF-8"?>
<!--
  Which words of a TEI text are the author's. The result is running text with the marks that
  marks.py explains. For TEI P4, which has no namespace, the prefix of the names is taken out.
-->
<!DOCTYPE stylesheet [
  <!ENTITY verse-end "&#xFDD1;">
  <!ENTITY line-end "&#xFDD2;">
  <!ENTITY no-break "&#xFDD3;">
  <!ENTITY mark "&#xFDD4;">
  <!ENTITY divisions "tei:div|tei:div0|tei:div1|tei:div2|tei:div3|tei:div4|tei:div5|tei:div6|tei:div7">
]>
<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform"
            xmlns:tei="http://www.tei-c.org/ns/1.0">
  <output method="text" encoding="UTF-8"/>
  <param name="keep"/>     <!-- kinds of editorial matter to keep, such as "notes headings" -->
  <param name="division"/> <!-- the name, type or subtype of the divisions that are documents -->

  <template match="/* | tei:teiCorpus | tei:TEI | tei:TEI.2">
    <apply-templates select="tei:text | tei:teiCorpus | tei:TEI | tei:TEI.2"/>
  </template>

  <template match="*" name="content">
    <choose>
      <when test="@xml:lang | @lang">
        <value-of select="concat('&mark;language ', @xml:lang | @lang, '&mark;')"/>
        <apply-templates/>
        <text>&mark;end-language&mark;</text>
      </when>
      <otherwise><apply-templates/></otherwise>
    </choose>
  </template>

  <!-- Layout -->

  <template name="block" match="tei:text | tei:body | tei:p | tei:ab | tei:lg | tei:sp | tei:u
      | tei:stage | tei:item | tei:row | tei:opener | tei:closer | tei:dateline | tei:salute
      | tei:signed | tei:argument | tei:epigraph | tei:trailer | tei:byline | tei:postscript
      | tei:list | tei:table | tei:figure | tei:address | tei:addrLine | tei:entry | tei:line">
    <text>&line-end;</text><call-template name="content"/><text>&line-end;</text>
  </template>

  <template match="tei:l">
    <text>&verse-end;</text><call-template name="content"/><text>&verse-end;</text>
  </template>

  <template name="apart" match="tei:gap | tei:space | tei:cell">
    <text> </text><call-template name="content"/><text> </text>
  </template>

  <template match="tei:lb | tei:pb | tei:cb">
    <choose>
      <when test="@break = 'no'">&no-break;</when>
      <when test="not(self::tei:lb)"/>
      <when test="ancestor::tei:lg or ancestor::*[@type = 'poem' or @subtype = 'poem']">&verse-end;</when>
      <otherwise><text>&#10;</text></otherwise>
    </choose>
  </template>

  <template match="&divisions;">
    <variable name="type" select="translate(@type, $upper, $lower)"/>
    <choose>
      <when test="$type = 'commentary' or $type = 'intro' or $type = 'introduction'
                  or $type = 'bibliography' or $type = 'apparatus'">
        <call-template name="editorial-block">
          <with-param name="kind">commentary</with-param>
        </call-template>
      </when>
      <when test="$division and ($division = local-name() or $division = $type
                                 or $division = translate(@subtype, $upper, $lower))">
        <text>&mark;division </text>
        <for-each select="ancestor-or-self::*/@n[not(starts-with(., 'urn:'))]">
          <value-of select="concat(., '.')"/>
        </for-each>
        <text>&mark;</text>
        <call-template name="block"/>
        <text>&mark;end-division&mark;</text>
      </when>
      <otherwise><call-template name="block"/></otherwise>
    </choose>
  </template>
  <variable name="upper" select="'ABCDEFGHIJKLMNOPQRSTUVWXYZ'"/>
  <variable name="lower" select="'abcdefghijklmnopqrstuvwxyz'"/>

  <!-- The editor's matter. What follows it is always kept. -->

  <template name="editorial">
    <param name="kind"/>
    <choose>
      <when test="contains($keep, $kind)"><call-template name="apart"/></when>
      <otherwise>
        <value-of select="concat('&mark;dropped ', $kind, ' ', string-length(normalize-space()), '&mark;')"/>
      </otherwise>
    </choose>
  </template>

  <template name="editorial-block">
    <param name="kind"/>
    <text>&line-end;</text>
    <call-template name="editorial"><with-param name="kind" select="$kind"/></call-template>
    <text>&line-end;</text>
  </template>

  <template match="tei:note | tei:desc | tei:figDesc | tei:fw">
    <call-template name="editorial"><with-param name="kind">notes</with-param></call-template>
  </template>

  <template match="tei:bibl | tei:listBibl">
    <call-template name="editorial"><with-param name="kind">bibl</with-param></call-template>
  </template>

  <template match="tei:rdg | tei:rdgGrp | tei:wit | tei:witDetail">
    <call-template name="editorial"><with-param name="kind">variants</with-param></call-template>
  </template>

  <template match="tei:front | tei:back">
    <call-template name="editorial-block"><with-param name="kind">commentary</with-param></call-template>
  </template>

  <template match="tei:head">
    <call-template name="editorial-block"><with-param name="kind">headings</with-param></call-template>
  </template>

  <template match="tei:docAuthor">
    <call-template name="editorial"><with-param name="kind">headings</with-param></call-template>
  </template>

  <template match="tei:speaker | tei:castList | tei:listPerson">
    <call-template name="editorial-block"><with-param name="kind">speakers</with-param></call-template>
  </template>

  <template match="tei:label">
    <call-template name="editorial"><with-param name="kind">speakers</with-param></call-template>
  </template>

  <!-- One reading, where there are several -->

  <template match="tei:choice[*]">
    <variable name="preferred" select="tei:corr | tei:reg | tei:abbr"/>
    <apply-templates select="$preferred[1] | *[1][not($preferred)]"/>
  </template>

  <template match="tei:app[*]">
    <variable name="lemmas" select="tei:lem | tei:rdgGrp/tei:lem"/>
    <variable name="readings" select="tei:rdg | tei:rdgGrp/tei:rdg"/>
    <variable name="chosen" select="$lemmas[1] | $readings[1][not($lemmas)]"/>
    <for-each select="$chosen"><call-template name="content"/></for-each>
    <apply-templates select="($readings | tei:note)[count(. | $chosen) > count($chosen)]"/>
  </template>

  <!-- An abbreviation is kept as it is written, without its expansion. -->
  <template match="tei:abbr/tei:expan | tei:expan[tei:abbr]/tei:ex"/>
</stylesheet>
